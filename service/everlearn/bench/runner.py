"""Teaching a stream by each method, in each order."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from time import monotonic

from everlearn.bench import probes
from everlearn.bench.material import Material, read_material
from everlearn.bench.results import Results, Trial, describe
from everlearn.bench.steps import FolderSteps
from everlearn.bench.stream import Stream, read_stream
from everlearn.domain.errors import BadInput
from everlearn.domain.text import printable
from everlearn.domain.versions import Build, State
from everlearn.kinds import pin_recipe
from everlearn.learning.build import Parent, build
from everlearn.learning.edits import add_lessons
from everlearn.learning.grading import can_be_scored
from everlearn.learning.run import JobRun, Progress
from everlearn.learning.shelf import read_course
from everlearn.learning.workshop import Workshop
from everlearn.settings import Settings
from everlearn.storage import Blobs, open_blobs

_REPORT_SECONDS = 30


def run_bench(stream: Path, out: Path, data: Path | None, settings: Settings) -> list[Path]:
    """Gives the files written to `out`, which are brought up to date after each trial."""
    wanted = read_stream(stream)
    recipes = [
        pin_recipe(wanted.kind, wanted.backbone, method.method, wanted.settings_for(method))
        for method in wanted.methods
    ]
    # Blobs of its own, which no site prunes, and the site's feature cache.
    home = settings.data_dir / "bench"
    settings = settings.model_copy(
        update={"data_dir": home, "storage_url": None, "cache_dir": settings.cache}
    )
    blobs, steps = open_blobs(settings), FolderSteps(home / "steps")
    material = read_material(wanted, data or stream.parent, blobs, settings.limits)
    orders = _orders(wanted, material)

    workshop, progress = Workshop(settings, blobs), Progress(_Ticker())
    results = Results(wanted, recipes[0].backbone, out, stream.stem)
    if wanted.baseline:
        with workshop.run(recipes[0], steps, progress) as run:
            results.bare = _bare_scores(material, run, blobs)
    for (method, recipe), (number, order) in product(
        zip(wanted.methods, recipes, strict=True), enumerate(orders, start=1)
    ):
        print(printable(f"{method.name}, order {number}"), flush=True)
        with workshop.run(recipe, steps, progress) as run:
            versions = _teach(order, wanted, material, run, blobs)
            results.add(
                Trial(method.name, number, versions, _probe(versions[-1], material, run, blobs))
            )
    print(results.markdown(), flush=True)
    return results.files


def _orders(stream: Stream, material: Material) -> list[list[str]]:
    tasks = list(material.lessons)
    for order in stream.orders:
        if sorted(order) != sorted(tasks):
            raise BadInput(f"The order {order} must name each of the tasks {tasks} once.")
    return [tasks, *stream.orders]


def _teach(
    order: Sequence[str], stream: Stream, material: Material, run: JobRun, blobs: Blobs
) -> list[Build]:
    versions: list[Build] = []
    head = Build(recipe=run.kind.recipe)
    for number, task in enumerate(order, start=1):
        started = monotonic()
        edited = add_lessons(
            read_course(blobs, head.plan), [material.lessons[task]], task, "new", blobs
        )
        # A version that is held back is promoted by hand, so that every method meets every task.
        head = build(edited, Parent(head, chosen=not head.gate.passed), stream.gate, run, blobs)
        versions.append(head)
        for line in describe(number, head, monotonic() - started):
            print(printable(f"  {line}"), flush=True)
    return versions


def _bare_scores(material: Material, run: JobRun, blobs: Blobs) -> dict[str, float]:
    course = read_course(blobs, tuple(material.lessons.values()))
    scores = {
        name: probes.zero_shot(task.test, task.prompt, State(), run)
        for name, task in course.tasks.items()
        if can_be_scored(task)
    }
    return scores | _zero_shot(State(), material, run)


def _probe(version: Build, material: Material, run: JobRun, blobs: Blobs) -> dict[str, float]:
    if not version.state.diagnostics.finite:
        return {}
    unknowns = probes.unknowns(material, read_course(blobs, version.plan), version.state, run)
    return _zero_shot(version.state, material, run) | unknowns


def _zero_shot(state: State, material: Material, run: JobRun) -> dict[str, float]:
    return {
        f"zero-shot, {source.name}": probes.zero_shot(examples, source.prompt, state, run)
        for source, examples in material.zero_shot
    }


class _Ticker:
    """A sign of life, seldom enough for a log."""

    def __init__(self) -> None:
        self._due = monotonic() + _REPORT_SECONDS

    def __call__(self, stage: str, fraction: float) -> None:
        if monotonic() >= self._due:
            print(printable(f"    {stage} {fraction:.0%}"), flush=True)
            self._due = monotonic() + _REPORT_SECONDS
