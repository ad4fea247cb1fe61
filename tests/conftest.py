import os
from pathlib import Path

import pytest
from hypothesis import settings as hypothesis_settings

from tests import tiny

# Tiny models gain nothing from threads, and the suite's processes share few cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")


@pytest.fixture(scope="session")
def tiny_clip(tmp_path_factory):
    return str(tiny.save_clip(tmp_path_factory.mktemp("clip")))


@pytest.fixture(scope="session")
def tiny_blip(tmp_path_factory):
    from tests.tiny_vqa import save_blip

    return str(save_blip(tmp_path_factory.mktemp("blip")))


@pytest.fixture
def settings(tmp_path):
    from everlearn.settings import Settings

    return Settings(data_dir=tmp_path / "site", runtime="torch", disk_reserve_bytes=0)


@pytest.fixture
def blobs(settings):
    from everlearn.storage import open_blobs

    return open_blobs(settings)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A real `everlearn serve`, with its worker. Tests share it, so each makes its own model."""
    from tests.site import Site

    with Site(tmp_path_factory.mktemp("site")) as running:
        yield running


@pytest.fixture(scope="session")
def real_data():
    if "EVERLEARN_TEST_DATA" not in os.environ:
        pytest.skip("set EVERLEARN_TEST_DATA to a folder of datasets (see docs/results.md)")
    return Path(os.environ["EVERLEARN_TEST_DATA"])
