import pytest

from everlearn.domain.errors import Conflict, Gone, NotFound
from everlearn.domain.versions import Diagnostics, LayerDiagnostics, MovedModel, State
from everlearn.registry import tables
from tests.registry.records import at_once, learn, new_model


def test_a_rollback_names_what_it_leaves_and_learning_goes_on_from_there(registry, model):
    for task in "abc":
        learn(registry, model, task)
    moved = registry.heads.roll_back(model, 1, by="ops")
    assert (moved.head, [(c.version, c.task) for c in moved.left_behind]) == (
        1,
        [(2, "b"), (3, "c")],
    )
    assert learn(registry, model, "d") == 4
    assert registry.versions.get(model, 4).parent == 1
    assert registry.heads.get(model).last_manual_move == 1
    assert registry.heads.roll_back(model).head == 1
    assert [(m.reason, m.head, m.by) for m in registry.heads.history(model, 3).items] == [
        ("rollback", 1, None),
        ("learned", 4, None),
        ("rollback", 1, "ops"),
    ]


def test_of_rollbacks_that_expect_one_head_one_wins(registry, model):
    for task in "abc":
        learn(registry, model, task)
    results = at_once(*[lambda: registry.heads.roll_back(model, expected_head=3)] * 4)
    assert sorted(type(result).__name__ for result in results) == [
        *[Conflict.__name__] * 3,
        MovedModel.__name__,
    ]
    assert registry.models.get(model).head == 2


def test_version_0_has_nothing_to_roll_back_to(registry, model):
    with pytest.raises(Conflict, match="no parent"):
        registry.heads.roll_back(model)


def test_a_promotion_drops_later_work_only_by_force(registry, model):
    staged = learn(registry, model, "staged", promote=False)
    learn(registry, model, "later")
    with pytest.raises(Conflict, match=r"version 2 \(Taught later\)"):
        registry.heads.promote(model, staged)
    assert registry.heads.promote(model, staged, force=True).head == staged
    child = learn(registry, model, "child", promote=False)
    assert registry.heads.promote(model, child).left_behind == []


def test_aliases_belong_to_their_model_and_work_as_versions(registry, model):
    other = new_model(registry, "steel")
    learn(registry, model, "a")
    registry.heads.set_alias(other, "stable", 0)
    registry.heads.set_alias(model, "stable", 0)
    assert registry.heads.set_alias(model, "stable", "head").aliases == {"stable": 1}
    assert registry.versions.servable("leaves", "stable").state.facts == {"task": "a"}
    assert registry.versions.servable("steel", "stable").number == 0
    registry.heads.delete_alias(model, "stable")
    with pytest.raises(NotFound, match="'stable'"):
        registry.versions.servable("leaves", "stable")


def test_a_pruned_version_is_listed_and_cannot_be_used(registry, model):
    learn(registry, model)
    learn(registry, model)
    registry.versions.servable("leaves", 1)
    with registry.database.write() as connection:
        first = tables.versions.update().where(tables.versions.c.number == 1)
        connection.execute(first.values(pruned=True))
    assert [v.pruned for v in registry.versions.page(model, 10).items] == [False, True, False]
    assert registry.versions.get(model, 1).pruned
    for use in (
        lambda: registry.versions.servable("leaves", 1),
        lambda: registry.heads.roll_back(model),
        lambda: registry.heads.set_alias(model, "old", 1),
    ):
        with pytest.raises(Gone):
            use()


def test_a_new_model_of_an_old_name_serves_nothing_of_the_old(registry, model):
    learn(registry, model, "old")
    old = registry.versions.servable("leaves")
    registry.models.delete(model)
    learn(registry, new_model(registry, "leaves"), "new")
    new = registry.versions.servable("leaves")
    assert (new.number, new.state.facts, new.id != old.id) == (1, {"task": "new"}, True)


def test_the_heads_beside_warm_versions_are_found(registry, model):
    new_model(registry, "cold")
    warm = registry.versions.servable("leaves")
    learn(registry, model)
    assert registry.versions.heads_beside([warm.id]) == {
        registry.versions.servable(model).id: "leaves"
    }


def test_pages_miss_and_repeat_nothing_while_versions_arrive(registry, model):
    layers = [LayerDiagnostics(name="q", cosine=0, alpha=1, projected=False)]
    for _ in range(3):
        learn(registry, model, state=State(diagnostics=Diagnostics(layers=layers)))
    first = registry.versions.page(model, 2)
    learn(registry, model)
    second = registry.versions.page(model, 2, int(first.next))
    assert ([v.number for v in first.items + second.items], second.next) == ([3, 2, 1, 0], None)
    assert first.items[0].diagnostics.layers == []
    assert registry.versions.get(model, 3).diagnostics.layers == layers
