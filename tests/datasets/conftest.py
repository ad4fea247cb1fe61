import pytest

from tests.datasets.uploads import Reader


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    return Reader(tmp_path_factory.mktemp("uploads"))
