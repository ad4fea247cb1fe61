import random
from math import sqrt
from statistics import NormalDist

import pytest

from everlearn.domain.course import Task
from everlearn.domain.recipe import GateRules
from everlearn.domain.versions import Diagnostics
from everlearn.learning.chance import beyond_chance
from everlearn.learning.gate import judge
from everlearn.learning.lineage import Memory, Sheet
from tests.learning.sheets import labelled, outcomes


def sheet(task, before, after, all_before=None, all_after=None, peak=None, **fields):
    columns = zip(task.test, before, all_before or before, peak or before, strict=True)
    past = {e.id: Memory(e, own, wider, own, top, top) for e, own, wider, top in columns}
    return Sheet(task, outcomes(task, after, all_after), past, **fields)


def verdict(*sheets, diagnostics=None, removal=False, **rules):
    return judge(sheets, diagnostics or Diagnostics(), GateRules(**rules), removal=removal)


def task_of(name, labels, each):
    task = labelled(name, [f"{name}{label}" for label in range(labels) for _ in range(each)])
    return task, [example.target for example in task.test]


def newcomer(labels):
    return Sheet(labelled("new", ""), (), new_labels={f"new{n}" for n in range(labels)})


def spoiled(said, every):
    return ["wrong" if n % every == 0 else label for n, label in enumerate(said)]


def test_the_test_is_mcnemars():
    terms = [1] * 15 + [-1] * 5 + [0] * 80
    p = 1 - NormalDist().cdf((15 - 5 - 1) / sqrt(15 + 5))
    assert beyond_chance(terms, p * 1.01)
    assert not beyond_chance(terms, p * 0.99)


def test_a_fall_is_measured_from_the_peak_and_against_max_drop():
    task, right = task_of("old", 10, 50)
    decayed = sheet(task, before=spoiled(right, 10), after=spoiled(right, 10), peak=right)
    (reason,) = verdict(decayed).reasons
    assert "from 100.0 to 90.0 on 500 held-out examples" in reason
    assert verdict(decayed, max_drop=10).passed
    assert verdict(decayed, removal=True).passed
    assert verdict(decayed, enabled=False).passed


def test_the_same_fall_on_few_examples_may_be_chance():
    task, right = task_of("old", 2, 10)
    assert verdict(sheet(task, right, spoiled(right, 10))).passed


def test_a_task_that_is_taught_may_not_fall_even_by_less_than_max_drop():
    task, right = task_of("old", 10, 50)
    after = spoiled(right, 25)
    assert verdict(sheet(task, right, after)).passed
    taught = Sheet(task, outcomes(task, after), sheet(task, right, after).past, (), True, right)
    assert "made task 'old' worse" in verdict(taught).reasons[0]


def test_a_common_label_that_collapses_is_seen_beside_a_rare_one():
    task = labelled("old", ["rare", *["common"] * 200])
    right = [example.target for example in task.test]
    assert not verdict(sheet(task, right, ["rare"] * 201), scope="task").passed


def test_one_stolen_label_of_ten_images_is_caught_among_140():
    task, right = task_of("old", 140, 10)
    stolen = sheet(task, right, right, all_after=["thief"] * 10 + right[10:])
    (reason,) = verdict(stolen, newcomer(1)).reasons
    assert "'old0'" in reason and "'thief'" in reason
    assert verdict(stolen, newcomer(1), scope="task").passed


def test_theft_that_is_spread_over_every_label_is_caught():
    task, right = task_of("old", 50, 10)
    (reason,) = verdict(sheet(task, right, right, all_after=spoiled(right, 4))).reasons
    assert "among all labels it fell from 100.0 to 75.0" in reason


def test_a_new_task_that_loses_to_an_old_one_is_caught_if_it_copies_its_images():
    task, right = task_of("copy", 3, 10)
    copy = Sheet(task, outcomes(task, right, ["original"] * 30), taught=True)
    same, similar = Task("original", train=task.test), task_of("original", 3, 10)[0]
    assert "made of the images of 'original'" in verdict(Sheet(same, ()), copy).reasons[0]
    assert verdict(Sheet(similar, ()), copy).passed


@pytest.mark.parametrize("each", [10, 20])
def test_more_labels_and_churn_raise_no_false_alarm(each):
    """Every label loses up to 20% to new ones, and 4% of the answers change either way."""
    rng, alarms = random.Random(each), 0
    tasks = [task_of(name, 25, each) for name in "abcd"]
    for _ in range(40):
        sheets = [newcomer(25)]
        for task, right in tasks:
            loss = {label: rng.uniform(0, 0.2) for label in right}
            before = [label if rng.random() < 0.8 else "wrong" for label in right]
            after = [
                was if rng.random() > 0.125 else label if rng.random() < 0.8 else "wrong"
                for was, label in zip(before, right, strict=True)
            ]
            crowded = [
                "new" if rng.random() < loss[label] else said
                for said, label in zip(after, right, strict=True)
            ]
            sheets.append(sheet(task, before, after, all_after=crowded))
        alarms += not verdict(*sheets).passed
    assert alarms == 0


def test_at_the_margin_false_alarms_are_as_rare_as_promised():
    rng = random.Random(0)
    trials = [rng.choices([1, -1, 0], [0.08, 0.03, 0.89], k=150) for _ in range(2000)]
    alarms = sum(beyond_chance([loss - 0.05 for loss in trial], 0.025) for trial in trials)
    assert 0 < alarms / len(trials) <= 0.025


def test_only_a_stack_with_a_limit_is_held_to_it():
    assert verdict(diagnostics=Diagnostics(orthogonality_error=0.5)).passed
    bent = Diagnostics(orthogonality_error=0.06, max_orthogonality_error=0.06)
    assert "orthogonality error is 0.060" in verdict(diagnostics=bent).reasons[0]


def test_weights_that_are_not_numbers_never_pass():
    assert not verdict(diagnostics=Diagnostics(finite=False), removal=True, enabled=False).passed


def test_what_could_not_be_checked_is_listed():
    few, single = labelled("few", "ab"), labelled("single", "a" * 50)
    sheets = Sheet(labelled("bare", ""), ()), sheet(few, "ab", "ab"), sheet(single, *["a" * 50] * 2)
    assert verdict(*sheets).unchecked == [
        "Task 'bare' has no held-out examples.",
        "Task 'few' has too few held-out examples to tell a fall from chance.",
        "Task 'single' has one label, so no score of its own.",
        "Whether a single label lost half of its recall: in 'few', "
        "there are too few held-out images for 2 labels.",
    ]
