import os
from contextlib import ExitStack

import pytest

from everlearn.client import Client
from tests.site import Site


@pytest.fixture(scope="module")
def serve(tmp_path_factory):
    """Starts a site as users get it. EVERLEARN_CACHE_DIR keeps features between runs."""
    cache = os.environ.get("EVERLEARN_CACHE_DIR") or tmp_path_factory.mktemp("cache")
    env = {"EVERLEARN_RUNTIME": "auto", "EVERLEARN_CACHE_DIR": cache}
    with ExitStack() as stack:

        def start(**more):
            site = Site(
                tmp_path_factory.mktemp("site"), env | {"OMP_NUM_THREADS": os.cpu_count()} | more
            )
            return stack.enter_context(Client(stack.enter_context(site).url))

        yield start


@pytest.fixture(scope="module")
def client(serve):
    return serve()
