from uuid import uuid4

import pytest

from everlearn.domain.errors import Abandoned, Conflict, Overloaded, Problem
from everlearn.domain.limits import Limits
from everlearn.domain.reports import DataReport, Finding, Report, Sample
from everlearn.domain.scores import Verdict
from everlearn.domain.versions import Artifact
from everlearn.registry import Claim, HeadMoved
from tests.registry.records import at_once, build, learn, new_model, order

LAPSED = -1  # a lease of this many seconds is over as soon as it begins


def numbers(registry, model):
    return [version.number for version in registry.versions.page(model, 100).items]


def test_a_commit_adds_the_version_moves_the_head_and_ends_the_job(registry, model):
    job = registry.jobs.submit(order(model, key_name="ci"))
    claim = Claim.model_validate_json(registry.leases.claim().model_dump_json())
    registry.leases.progress(claim, "learning", 0.5)
    running = registry.jobs.get(job.id)
    assert (running.state, running.stage, running.progress) == ("running", "learning", 0.5)

    assert registry.leases.commit(claim, 0, build()) == 1
    job = registry.jobs.get(job.id)
    assert (job.state, job.version, job.promoted, job.progress) == ("succeeded", 1, True, 1)
    assert abs((job.finished_at - registry.versions.get(model, 1).created_at).total_seconds()) < 600
    move = registry.heads.history(model, 1).items[0]
    assert (move.previous, move.head, move.reason, move.by) == (0, 1, "learned", "ci")
    with pytest.raises(Abandoned):
        registry.leases.commit(claim, 1, build())
    assert numbers(registry, model) == [1, 0]


def test_staged_and_held_versions_are_kept_and_not_served(registry, model):
    learn(registry, model, promote=False)
    learn(registry, model, gate=Verdict(passed=False, reasons=["It forgot."]))
    assert numbers(registry, model) == [2, 1, 0]
    assert registry.versions.servable("leaves").number == 0
    held, staged = registry.jobs.page(10).items
    assert (held.promoted, held.gate.reasons, staged.promoted) == (False, ["It forgot."], False)


def test_a_models_jobs_run_one_at_a_time_in_order_of_arrival(registry, model):
    first = registry.jobs.submit(order(model, queue="gpu"))
    second = registry.jobs.submit(order(model))
    other = registry.jobs.submit(order(new_model(registry, "steel")))
    assert registry.leases.claim(["any", "cpu"]).job_id == other.id
    assert registry.leases.claim(["any", "cpu"]) is None
    claim = registry.leases.claim(["any", "gpu"])
    assert claim.job_id == first.id
    assert registry.leases.claim() is None
    registry.leases.finish(claim, Report())
    assert registry.leases.claim().job_id == second.id


def test_racing_workers_take_one_job_of_each_model(registry, open_registry):
    models = [new_model(registry, f"m{n}") for n in range(3)]
    firsts = {registry.jobs.submit(order(model)).id for model in models}
    for model in models:
        registry.jobs.submit(order(model))
    claims = at_once(*[open_registry().leases.claim for _ in range(6)])
    assert sorted(claim.job_id for claim in claims if claim) == sorted(firsts)


def test_a_worker_that_lost_its_lease_can_write_nothing(registry, open_registry, model):
    registry.jobs.submit(order(model))
    stale = open_registry(lease_seconds=LAPSED).leases.claim()
    assert registry.leases.reap() == 1
    with pytest.raises(Abandoned):
        registry.leases.commit(stale, 0, build())

    fresh = registry.leases.claim()
    leases = registry.leases
    for write in (
        lambda: leases.commit(stale, 0, build()),
        lambda: leases.renew(stale),
        lambda: leases.progress(stale, "learning", 1),
        lambda: leases.finish(stale, Report()),
        lambda: leases.fail(stale, Problem(code="c", message="m")),
        lambda: leases.release(stale),
        lambda: leases.forfeit(stale, "it crashed"),
    ):
        with pytest.raises(Abandoned):
            write()
    assert (fresh.attempts, leases.commit(fresh, 0, build())) == (2, 1)


def test_a_renewed_lease_is_not_reaped(registry, open_registry, model):
    registry.jobs.submit(order(model))
    registry.leases.renew(open_registry(lease_seconds=LAPSED).leases.claim())
    assert registry.leases.reap() == 0


def test_attempts_are_capped_and_a_release_costs_none(open_registry, model):
    registry = open_registry(max_attempts=2, lease_seconds=LAPSED)
    job = registry.jobs.submit(order(model))
    for _ in range(3):
        registry.leases.release(registry.leases.claim())
    registry.leases.claim()
    registry.leases.reap()
    registry.leases.forfeit(registry.leases.claim(), "it ran out of memory")
    job = registry.jobs.get(job.id)
    assert (job.state, job.attempts) == ("failed", 2)
    assert "ran out of memory" in job.error.message


def test_a_commit_on_a_moved_head_writes_nothing_and_keeps_the_lease(registry, model):
    learn(registry, model, "undone")
    job = registry.jobs.submit(order(model))
    claim = registry.leases.claim()
    registry.heads.roll_back(model)
    with pytest.raises(HeadMoved):
        registry.leases.commit(claim, 1, build())
    assert (registry.jobs.get(job.id).state, numbers(registry, model)) == ("running", [1, 0])
    assert registry.versions.get(model, registry.leases.commit(claim, 0, build())).parent == 0


def test_a_cancel_that_races_a_commit_has_one_winner(registry, model):
    for _ in range(10):
        job = registry.jobs.submit(order(model))
        claim, head = registry.leases.claim(), registry.heads.get(model).number
        cancelled, committed = at_once(
            lambda job=job: registry.jobs.cancel(job.id),
            lambda claim=claim, head=head: registry.leases.commit(claim, head, build()),
        )
        assert isinstance(cancelled, Conflict) != isinstance(committed, Abandoned)
        succeeded = registry.jobs.get(job.id).state == "succeeded"
        assert registry.heads.get(model).number == head + succeeded


def test_a_job_never_lands_in_a_new_model_of_the_same_name(registry, model):
    registry.jobs.submit(order(model))
    claim = registry.leases.claim()
    registry.models.delete(model)
    again = new_model(registry, "leaves")
    with pytest.raises(Abandoned):
        registry.leases.commit(claim, 0, build())
    assert (numbers(registry, again), registry.jobs.unfinished()["running"]) == ([0], 0)


def test_a_full_queue_refuses_more(open_registry, model):
    registry = open_registry(limits=Limits(queued_jobs=2))
    results = at_once(*[lambda: registry.jobs.submit(order(model))] * 5)
    assert sum(isinstance(result, Overloaded) for result in results) == 3


def test_a_queued_job_says_why_no_worker_takes_it(registry, open_registry, model):
    job, worker = registry.jobs.submit(order(model, queue="gpu")), uuid4()
    assert "No worker is alive" in job.notice
    registry.workers.beat(uuid4(), ["any", "cpu"])
    open_registry(lease_seconds=LAPSED).workers.beat(uuid4(), ["gpu"])
    assert "'gpu'" in registry.jobs.get(job.id).notice
    registry.workers.beat(worker, ["gpu"], "The disk is full.")
    assert registry.jobs.get(job.id).notice == "The disk is full."
    registry.workers.beat(worker, ["any", "gpu"])
    assert (registry.jobs.get(job.id).notice, registry.workers.alive()) == (None, 2)
    registry.workers.leave(worker)
    assert "No worker is alive" in registry.jobs.get(job.id).notice


def test_the_first_stored_step_wins_and_replaces_its_checkpoint(registry):
    steps, job = registry.steps, uuid4()
    first, second = Artifact(facts={"n": 1, "text": "\0"}), Artifact(facts={"n": 2})
    steps.save_checkpoint("k", first, job)
    steps.save_checkpoint("k", second, job)
    assert (steps.checkpoint("k", job), steps.stored(["k"])) == (second, set())
    assert steps.put("k", first, job) == steps.put("k", second, job) == first
    assert (steps.checkpoint("k", job), steps.take(["k", "other"], job)) == (None, {"k": first})


def test_a_label_cannot_pass_for_an_image_in_a_report(registry, model):
    mine, theirs = "a" * 64, "b" * 64
    data = DataReport(
        train=1,
        test=0,
        labels=[],
        skipped=[],
        findings=[Finding(code="c", message="m", sources=["media", theirs])],
        samples=[Sample(media=mine, target=f'"media":"{theirs}"')],
    )
    registry.jobs.record_dry_run(order(model), Report(data=data))
    assert registry.jobs.report_shows(model, mine)
    assert not registry.jobs.report_shows(model, theirs)
    assert not registry.jobs.report_shows(new_model(registry, "steel"), mine)
