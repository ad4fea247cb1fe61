from collections import Counter

import pytest

from everlearn.backbones.blip import BlipVlm
from everlearn.domain.plan import Example
from everlearn.domain.recipe import Training
from everlearn.domain.record import fingerprint
from everlearn.kinds.vqa.schedule import FEWEST_STEPS, schedule
from everlearn.kinds.vqa.syllabus import material, units
from everlearn.methods.vqa_presets import JOINT, SCOT_CALIBRATED, SEQUENTIAL
from tests.kinds.vqa.classroom import course


def rows(question, count, answers=3, **fields):
    return [
        Example(media=fingerprint(n), question=question, target=str(n % answers), **fields)
        for n in range(count)
    ]


def material_of(*lessons, method=SCOT_CALIBRATED, replay_size=5000):
    return material(units(course(*lessons)), method, replay_size)


def flat(tasks):
    return [example for task in tasks for example in task]


A, B = ("a", rows("a?", 200)), ("b", rows("b?", 100))


def test_keys_follow_content_and_not_names_or_order(classroom):
    def keys(*lessons):
        return [step.key for step in classroom().kind.steps(course(*lessons))]

    renamed = "other", [example.replace(source="elsewhere") for example in reversed(A[1])]
    relabelled = "a", [A[1][0].replace(target="x"), *A[1][1:]]
    assert keys(renamed, B) == keys(A, B)
    assert keys(A) == keys(A, B)[:1]
    assert set(keys(relabelled, B)).isdisjoint(keys(A, B))


def test_a_step_needs_the_one_before_and_held_out_rows_cost_nothing(classroom):
    kind = classroom().kind
    held_out = rows("held out?", 5, split="test")
    relabelled = "a", [held_out[0].replace(target="x", split="train")]
    first, second = kind.steps(course(("a", A[1] + held_out), relabelled, B))
    assert (first.needs, second.needs) == ((), (first.key,))
    assert [first.key, second.key] == [step.key for step in kind.steps(course(A, B))]


def test_the_calibration_slice_is_never_trained_on_or_replayed():
    first, second = material_of(A), material_of(A, B)
    aside = set(flat(second.calibration))
    assert [len(task) for task in second.calibration] == [20, 10]
    assert aside.isdisjoint([*first.train, *second.train, *flat(second.replay)])
    assert aside | {*first.train, *second.train} == {*A[1], *B[1]}


@pytest.mark.parametrize("examples", [rows("few?", 30), rows("unique?", 200, answers=200)])
def test_nothing_is_set_aside_that_cannot_be_spared(examples):
    found = material_of(A, ("c", examples))
    assert (set(found.train), found.calibration) == (set(examples), [])


def test_a_corrected_example_leaves_the_slice_and_its_later_label_is_replayed():
    aside, trained = material_of(A).calibration[0][0], material_of(A).train[0]
    corrections = [aside.replace(target="x"), trained.replace(target="y")]
    now, later = material_of(A, ("a", corrections)), material_of(A, ("a", corrections), B)
    assert set(now.train) == set(later.corrections) == set(corrections)
    stale = {aside.id, trained.id}
    assert not any(e.id in stale for e in flat(now.replay + later.replay + later.calibration))


def test_the_buffer_has_its_size_and_shares_it_between_tasks():
    last = "c", rows("c?", 10)
    assert [len(task) for task in material_of(A, B, last, replay_size=40).replay] == [20, 20]
    assert material_of(A, B, last, replay_size=0).buffered == 0
    assert material_of(A, B, method=SEQUENTIAL).buffered == 0
    assert len(material_of(A, B, method=JOINT).train) == 300


def test_each_epoch_shows_every_example_once_with_replay_in_every_batch():
    found = material_of(A, B)
    batches = schedule(found, False, Training(epochs=4), BlipVlm.defaults, seed=0)
    assert Counter(e for batch in batches for e in batch.taught) == dict.fromkeys(found.train, 4)
    assert {len(batch.replayed) for batch in batches} == {8}
    assert all(sum(batch.weights) == pytest.approx(1) and batch.rate > 0 for batch in batches)


def test_a_handful_of_examples_still_gets_enough_steps():
    found = material_of(("c", rows("c?", 3)))
    assert len(schedule(found, False, Training(), BlipVlm.defaults, seed=0)) == FEWEST_STEPS
