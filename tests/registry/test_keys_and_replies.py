import pytest
from sqlalchemy import select

from everlearn.domain.errors import BadInput, Conflict
from everlearn.registry import tables
from tests.registry.records import at_once, new_model, order


def test_a_key_is_stored_hashed_and_found_until_revoked(registry):
    assert not registry.keys.exist()
    secret = registry.keys.create("ci", ["teach"])
    with registry.database.read() as connection:
        assert secret[4:] not in str(connection.execute(select(tables.keys)).all())
    key = registry.keys.find(secret)
    assert [key.allows(scope) for scope in ("predict", "teach", "admin")] == [True, True, False]
    assert registry.keys.find(secret + "x") is None
    with pytest.raises(Conflict):
        registry.keys.create("ci", ["admin"])
    registry.keys.revoke("ci")
    assert registry.keys.find(secret) is None


def test_a_key_for_one_model_dies_with_it_and_leaves_keys_on(registry, model):
    secret = registry.keys.create("app", ["admin"], "leaves")
    assert registry.keys.find(secret).model == "leaves"
    registry.models.delete(model)
    new_model(registry, "leaves")
    assert (registry.keys.find(secret), registry.keys.exist()) == (None, True)


def test_replicas_that_get_one_request_at_once_make_one_job(registry, open_registry, model):
    def submit(replica):
        return lambda: replica.replies.once(
            "key", "request", lambda: str(replica.jobs.submit(order(model)).id)
        )

    answers = at_once(*[submit(open_registry()) for _ in range(4)])
    (job,) = registry.jobs.page(10).items
    assert answers == [str(job.id)] * 4
    with pytest.raises(BadInput, match="another request"):
        registry.replies.once("key", "another", str)


def test_a_change_is_undone_if_its_reply_is_not_kept(registry, model):
    def die_after_the_change():
        registry.jobs.submit(order(model))
        raise SystemExit

    with pytest.raises(SystemExit):
        registry.replies.once("key", "request", die_after_the_change)
    assert (registry.jobs.page(10).items, registry.replies.has("key")) == ([], False)
