from contextlib import closing

import pytest

from everlearn.registry import Registry
from everlearn.settings import Settings
from tests.site import Site
from tests.web.browsing import Tab, chromium


@pytest.fixture(scope="package")
def data_dir(tmp_path_factory):
    return tmp_path_factory.mktemp("dashboard")


@pytest.fixture(scope="package")
def running_site(data_dir):
    with Site(data_dir) as site:
        yield site


@pytest.fixture
def site(running_site):
    """One server for all of these tests, with no models in it when each starts."""
    yield running_site
    for model in running_site.http.get("/v1/models").json()["items"]:
        running_site.http.delete(f"/v1/models/{model['name']}").raise_for_status()


@pytest.fixture
def registry(site, data_dir):
    with closing(Registry(Settings(data_dir=data_dir))) as registry:
        yield registry


@pytest.fixture(scope="module")
def browser():
    """Playwright keeps an event loop running, which must not reach other modules' tests."""
    with chromium() as browser:
        yield browser


@pytest.fixture
def tab(browser, site):
    """Any console error, alert or request to another host fails the test."""
    with browser.new_context() as context:
        tab = Tab(context, site.url)
        yield tab
    assert tab.faults == []
