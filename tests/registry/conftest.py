import pytest

from everlearn.registry import Registry
from tests import services
from tests.registry.records import new_model


@pytest.fixture(scope="session")
def postgres_server():
    with services.postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def settings(request, settings):
    if request.param == "sqlite":
        return settings
    url = request.getfixturevalue("postgres_server").new_database()
    return settings.model_copy(update={"database_url": url})


@pytest.fixture
def open_registry(settings):
    """Opens the test's database again, as another process would."""
    opened = []

    def open_one(**changes):
        opened.append(Registry(settings.model_copy(update=changes)))
        return opened[-1]

    yield open_one
    for registry in opened:
        registry.close()


@pytest.fixture
def registry(open_registry):
    return open_registry()


@pytest.fixture
def model(registry):
    return new_model(registry, "leaves")
