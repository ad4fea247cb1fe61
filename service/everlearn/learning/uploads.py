"""From an uploaded file to lessons."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from zipfile import ZipFile

from everlearn.datasets import Ingested, ingest
from everlearn.datasets.names import split_named
from everlearn.domain.course import Course
from everlearn.domain.edits import AddExpert, ReadOptions, Teach
from everlearn.domain.errors import BadInput
from everlearn.domain.kind import Kind
from everlearn.domain.limits import Limits
from everlearn.domain.plan import Example, Lesson
from everlearn.domain.reports import DataReport, Finding
from everlearn.learning.run import Progress
from everlearn.learning.shelf import store_examples
from everlearn.storage import Blobs

Labels = Collection[str] | None  # of a task that is appended to


class Upload:
    """A job's file. For another head it is read again only if it could split otherwise."""

    def __init__(self, blobs: Blobs, limits: Limits, progress: Progress) -> None:
        self._blobs, self._limits, self._progress = blobs, limits, progress
        self._lessons: list[Lesson] = []
        self._assumed: dict[str, Labels] = {}
        self.report: DataReport | None = None

    def lessons(self, kind: Kind, edit: Teach | AddExpert, course: Course) -> Sequence[Lesson]:
        def labels(task: str) -> Labels:
            known = edit.mode == "append" and course.tasks.get(task)
            return frozenset(known.labels) if known else None

        def assume(task: str) -> Labels:
            if task not in self._assumed:
                self._assumed[task] = labels(task)
            return self._assumed[task]

        if self._lessons and all(labels(task) == was for task, was in self._assumed.items()):
            return self._lessons
        self._assumed = {}
        self._progress("reading", 0)
        file = self._blobs.path(edit.upload)
        if isinstance(edit, AddExpert):
            self._lessons = [self._expert(kind, file, edit)]
        else:
            found = self.ingest(file, kind, edit.task, edit.options, known=assume)
            self._lessons = lessons_of(found.tasks, found.descriptions, edit.prompt, self._blobs)
        return self._lessons

    def ingest(
        self,
        file: Path,
        kind: Kind,
        task: str,
        options: ReadOptions,
        *,
        known: Callable[[str], Labels] = lambda _task: None,
        hold_out: bool = True,
        ignore: Collection[str] = (),
    ) -> Ingested:
        found = ingest(
            file,
            kind.recipe.kind,
            options,
            self._blobs,
            self._limits,
            task=task,
            known=known,
            hold_out=hold_out,
            ignore=ignore,
            progress=lambda fraction: self._progress("reading", fraction),
        )
        self.report = found.report
        return found

    def _expert(self, kind: Kind, file: Path, edit: AddExpert) -> Lesson:
        with self._blobs.scratch() as scratch:
            read = kind.read_expert(file, edit.options, scratch)
        lesson = Lesson(task=edit.task)
        if read.members:
            lesson = self._beside_expert(kind, file, edit.task, read.members)
        return lesson.replace(
            expert=read.expert,
            prompt=edit.prompt or read.prompt,
            descriptions=read.descriptions | lesson.descriptions,
        )

    def _beside_expert(self, kind: Kind, file: Path, task: str, members: Collection[str]) -> Lesson:
        """The examples in an expert's archive, if it has any."""
        with ZipFile(file) as bundle:
            others = [n for n in bundle.namelist() if not (n in members or n.endswith("/"))]
        if not others:
            return Lesson(task=task)
        # They are all held out, unless the archive says that some are for training.
        trains = any(split_named(Path(p).stem) == "train" for n in others for p in n.split("/"))
        try:
            found = self.ingest(file, kind, task, ReadOptions(), hold_out=trains, ignore=members)
        except BadInput as error:
            if error.problem.code != "no_examples":
                raise
            message = f"Only the expert's weights were used. {error.problem.message}"
            findings = [Finding(code="no_examples", message=message)]
            self.report = DataReport(
                train=0, test=0, labels=[], skipped=[], findings=findings, samples=[]
            )
            return Lesson(task=task)
        return lessons_of(found.tasks, found.descriptions, None, self._blobs)[0]


def lessons_of(
    tasks: Mapping[str, Sequence[Example]],
    descriptions: Mapping[str, str],
    prompt: str | None,
    blobs: Blobs,
) -> list[Lesson]:
    def described(examples: Iterable[Example]) -> dict[str, str]:
        labels = {example.target for example in examples}
        return {label: descriptions[label] for label in sorted(labels & descriptions.keys())}

    return [
        Lesson(
            task=task,
            examples=store_examples(blobs, examples),
            prompt=prompt,
            descriptions=described(examples),
        )
        for task, examples in tasks.items()
    ]
