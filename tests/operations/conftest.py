from contextlib import ExitStack, closing

import pytest

from everlearn.registry import Registry
from everlearn.settings import Settings
from everlearn.storage import open_blobs
from tests import services
from tests.operations.stock import Stock


@pytest.fixture(scope="session")
def postgres():
    with services.postgres() as server:
        yield server


@pytest.fixture(scope="module")
def s3():
    with services.s3() as server:
        yield server


@pytest.fixture
def open_site(request, tmp_path_factory):
    """Opens an empty site, such as "sqlite+folder" or "postgresql+s3"."""

    def open_one(parts):
        urls = {}
        if "postgresql" in parts:
            urls["database_url"] = request.getfixturevalue("postgres").new_database()
        if "s3" in parts:
            urls["storage_url"] = request.getfixturevalue("s3").new_prefix()
        settings = Settings(data_dir=tmp_path_factory.mktemp("odd ?name%20"), **urls)
        registry = stack.enter_context(closing(Registry(settings)))
        return Stock(settings, registry, open_blobs(settings))

    with ExitStack() as stack:
        yield open_one


@pytest.fixture(params=["sqlite+folder", "postgresql+folder"])
def stock(request, open_site):
    return open_site(request.param)
