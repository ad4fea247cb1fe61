from contextlib import closing, contextmanager

import pytest

from everlearn.registry import Registry
from everlearn.settings import Settings
from tests import services, tiny
from tests.api.calls import classify, head_of, items
from tests.site import Site

LONG = tiny.colour_task(["blue", "cyan"], train=400)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("crashes"), {"EVERLEARN_LEASE_SECONDS": 3}) as running:
        yield running


@pytest.fixture
def taught(site, tiny_clip):
    # The paper's method, since it takes long enough to be caught at work.
    model = site.create("classifier", tiny_clip, method="geostack", gate={"enabled": False})
    site.teach(model, "warm", tiny.colour_task(["red", "yellow"]))
    return model


@contextmanager
def caught_at_work(site, job):
    """While this holds the registry's write lock, the job has begun and cannot end."""
    with closing(Registry(Settings(data_dir=site.data_dir))) as registry:

        def state():
            (latest,) = registry.jobs.page(1).items
            assert (str(latest.id), latest.finished) == (job["id"], False)
            return latest.stage

        services.eventually(lambda: state() not in ("queued", "starting"), "the job to begin")
        with registry.database.write():
            state()
            yield


def assert_exactly_one_version(site, model, job):
    job = site.wait(job)
    assert (job["state"], job["version"], job["promoted"]) == ("succeeded", 2, True)
    versions = items(site, f"/v1/models/{model}/versions")
    assert [version["tasks"] for version in versions] == [["warm", "cold"], ["warm"], []]
    assert classify(site, model, tiny.picture("blue"), task="cold").json()["version"] == 2
    return job


def test_killing_the_worker_mid_job_ends_in_exactly_one_version(site, taught):
    job = site.post(taught, "cold", LONG)
    with caught_at_work(site, job):
        for process in site.family()[1:]:
            process.kill()
    assert classify(site, taught, tiny.picture("red")).json()["version"] == 1
    assert assert_exactly_one_version(site, taught, job)["attempts"] >= 2


def test_killing_everything_mid_job_ends_in_exactly_one_version(site, taught):
    request = {"content": LONG, "headers": {"Idempotency-Key": "once"}}
    job = site.ask("POST", f"/v1/models/{taught}/tasks?name=cold", **request)
    with caught_at_work(site, job):
        site.kill()
    site.start()
    assert site.ask("POST", f"/v1/models/{taught}/tasks?name=cold", **request) == job
    assert_exactly_one_version(site, taught, job)


@contextmanager
def paused_at_work(site, job):
    with caught_at_work(site, job):
        child = site.family()[1].children()[0]
        child.suspend()
    try:
        yield
    finally:
        child.resume()


def test_a_job_that_runs_during_a_rollback_redoes_its_work(site, taught):
    job = site.post(taught, "cold", LONG)
    with paused_at_work(site, job):
        site.ask("POST", f"/v1/models/{taught}/rollback")
    job = site.wait(job)
    version = site.ask("GET", f"/v1/models/{taught}/versions/head")
    assert (version["number"], version["parent"], version["tasks"]) == (2, 0, ["cold"])
    assert job["attempts"] == 1


def test_a_job_that_is_cancelled_at_work_makes_no_version(site, taught):
    job = site.post(taught, "cold", LONG)
    with paused_at_work(site, job):
        site.ask("POST", f"/v1/jobs/{job['id']}/cancel")
    assert site.teach(taught, "pale", tiny.colour_task(["white", "pink"]))["version"] == 2
    assert (site.wait(job)["state"], head_of(site, taught)) == ("cancelled", 2)
