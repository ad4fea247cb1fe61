import hashlib

import numpy as np

from everlearn.domain.edits import Correct, RemoveTask
from everlearn.features import Features, features_key
from everlearn.features.cache import DiskCache
from everlearn.kinds import open_kind
from tests.tiny import COLOURS, archive, colour_task, picture

PRIMARY = ["red", "green", "blue"]
SHIFTED = {"red": "green", "green": "blue", "blue": "red"}


def test_a_healthy_stream_passes_and_reports_before_and_after(studio):
    for task, colours in {"primary": PRIMARY, "pale": ["yellow", "cyan", "white"]}.items():
        job = studio.teach(task, colour_task(colours, test=8))
        assert (job.promoted, job.gate.reasons, job.gate.unchecked) == (True, [], [])
    metrics = studio.head.metrics
    assert metrics.tasks["pale"].before < metrics.tasks["pale"].score == 100
    assert (metrics.tasks["primary"].before, metrics.forgetting) == (None, 0)


def test_an_append_with_shifted_labels_is_kept_but_not_served(studio):
    studio.teach("primary", colour_task(PRIMARY, test=8))
    job = studio.teach("primary", colour_task(SHIFTED, test=0), mode="append")
    assert (job.version, job.promoted) == (2, False)
    (reason,) = job.gate.reasons
    assert "from 100.0 to 0.0" in reason
    assert studio.version(2).metrics.forgetting == 100
    assert studio.head == studio.version(1)


def test_so_is_one_that_shifts_the_held_out_labels_to_match(studio):
    studio.teach("primary", colour_task(PRIMARY, test=8))
    assert not studio.teach("primary", colour_task(SHIFTED, test=8), mode="append").promoted


def test_correcting_the_same_examples_by_name_passes(studio):
    studio.teach("primary", colour_task(SHIFTED, test=8))
    targets = {example.id: SHIFTED[example.target] for example in studio.examples("primary")}
    assert studio.do(Correct(task="primary", targets=targets)).promoted


def test_old_images_under_new_names_are_held_back_unless_the_scope_is_the_task(make_studio):
    copy = colour_task({f"A{n}": colour for n, colour in enumerate(PRIMARY)}, test=12)
    for scope, promoted in {"all": False, "task": True}.items():
        studio = make_studio(gate={"scope": scope})
        studio.teach("primary", colour_task(PRIMARY, test=12))
        assert studio.teach("copy", copy).promoted == promoted


def test_labels_added_to_a_task_are_no_false_alarm(studio):
    studio.teach("colours", colour_task(PRIMARY, test=8))
    more = colour_task(["yellow", "cyan", "pink"], test=8)
    assert studio.teach("colours", more, mode="append").promoted


def test_slow_decay_is_caught_until_a_person_accepts_it(make_studio):
    studio = make_studio(gate={"max_drop": 20, "scope": "task"})
    studio.teach("colours", colour_task(COLOURS.keys(), train=4, test=4))

    def mislabel(one, other):
        """Costs 8 of the 32 held-out images, which alone could be chance."""
        swapped = colour_task({one: other, other: one}, train=4, test=0)
        return studio.teach("colours", swapped, mode="append")

    assert mislabel("red", "green").promoted
    (reason,) = mislabel("blue", "yellow").gate.reasons
    assert "below its best: it fell from 100.0 to 50.0" in reason

    studio.registry.heads.roll_back(studio.id)
    studio.registry.heads.promote(studio.id, 2)
    assert mislabel("blue", "yellow").promoted


def test_a_removal_is_not_gated_and_a_task_without_held_out_examples_is_unchecked(studio):
    studio.teach("primary", colour_task(PRIMARY))
    job = studio.teach("two", archive({f"{c}/1.png": picture(c) for c in ("white", "black")}))
    assert studio.head.metrics.tasks["two"].score is None
    assert "Task 'two' has no held-out examples." in job.gate.unchecked
    assert studio.do(RemoveTask(task="primary")).promoted


def test_outputs_that_are_not_numbers_are_held_back_and_never_stored(studio):
    studio.teach("primary", colour_task(PRIMARY))
    kind, image = open_kind(studio.recipe, studio.settings, studio.blobs), picture("red", 99)
    (features,) = Features(studio.settings, studio.blobs).of(kind, studio.examples("primary")[:1])
    # As if the image tower had overflowed on this image.
    key = features_key(kind, hashlib.sha256(image).hexdigest(), video=False)
    DiskCache(studio.settings.cache / "features", 2**20).put(key, features * np.nan)

    job = studio.teach("primary", archive({"test/red/1.png": image}), mode="append")
    assert not job.promoted and "not finite" in job.gate.reasons[0]
    held = studio.version(job.version)
    assert (held.metrics.average, held.state.diagnostics.finite) == (None, False)
