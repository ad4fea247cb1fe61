"""Dry runs: what an edit would read and learn, and about how long it would take."""

from collections.abc import Callable, Collection
from functools import partial

from everlearn.domain.edits import AddExpert, Edit
from everlearn.domain.errors import BadInput
from everlearn.domain.kind import Kind
from everlearn.domain.recipe import KindName, Recipe
from everlearn.domain.reports import Cost, Report
from everlearn.domain.scores import Effort
from everlearn.domain.versions import Build
from everlearn.kinds import open_kind
from everlearn.learning.build import held_out, unseen_examples
from everlearn.learning.edits import Edited, apply_edit
from everlearn.learning.run import Progress
from everlearn.learning.shelf import read_course
from everlearn.learning.uploads import Upload
from everlearn.settings import Settings
from everlearn.storage import Blobs

# Seconds an example to encode, learn and score, until a model has measured its own: roughly
# those of the default backbones on two cores.
_FIRST_RATES: dict[KindName, tuple[float, float, float]] = {
    "classifier": (0.04, 0.005, 0.0002),
    "vqa": (0.2, 0.3, 0.1),
}


def preview(
    work: Edit,
    head: Build,
    recipe: Recipe,
    blobs: Blobs,
    settings: Settings,
    stored: Callable[[Collection[str]], Collection[str]] = lambda _keys: (),
) -> Report:
    """`stored` picks out the steps that other versions have learned already."""
    if isinstance(work, AddExpert):
        raise BadInput("Only a worker opens an expert. Send it with promote=false to try it out.")
    kind = open_kind(recipe, settings, blobs)
    upload = Upload(blobs, settings.limits, Progress(lambda _stage, _fraction: None))
    edited = apply_edit(work, head.plan, partial(upload.lessons, kind), blobs, settings.limits)
    return Report(data=upload.report, cost=estimate(edited, head, kind, blobs, stored))


def estimate(
    edited: Edited,
    head: Build,
    kind: Kind,
    blobs: Blobs,
    stored: Callable[[Collection[str]], Collection[str]],
) -> Cost:
    course = read_course(blobs, edited.plan)
    steps = kind.steps(course)
    learned = {*head.steps, *stored([step.key for step in steps])}
    missing = [step for step in steps if step.key not in learned]
    trained = sum(step.examples for step in missing)

    unseen = unseen_examples(course, head.plan)
    encoded = {e.media for examples in read_course(blobs, head.plan).examples for e in examples}
    images = len({example.media for example in unseen} - encoded)
    # The parent is scored on a lesson's held-out examples too.
    asked = held_out(course) + sum(e.split == "test" for e in unseen if edited.taught)

    work = zip(
        (images, trained, asked),
        (head.pace.encoding, head.pace.learning, head.pace.scoring),
        _FIRST_RATES[kind.recipe.kind],
        strict=True,
    )
    seconds = sum(count * _rate(effort, first) for count, effort, first in work)
    return Cost(tasks=[step.task for step in missing], examples=trained, seconds=round(seconds, 1))


def _rate(effort: Effort, first: float) -> float:
    return effort.seconds / effort.examples if effort.examples else first
