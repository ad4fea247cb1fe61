"""What a job is asked to do: an edit of the head's plan, or work that makes no version."""

from typing import Annotated, Literal

from pydantic import Field

from everlearn.domain.record import Record


class ReadOptions(Record):
    """Column names, for manifests in which they are ambiguous or unusual."""

    image_column: str | None = None
    label_column: str | None = None
    question_column: str | None = None
    answer_column: str | None = None
    split_column: str | None = None
    split_by: str | None = None  # one task for each value of this column
    group: str | None = None  # rows that share this column stay on one side of the split


class ExpertOptions(Record):
    labels: tuple[str, ...] = ()
    strength: Annotated[float, Field(ge=0, le=1)] | None = None
    drop_image_tower: bool = False


Mode = Literal["new", "append", "replace"]


class Teach(Record):
    action: Literal["teach"] = "teach"
    task: str
    upload: str  # the blob's digest
    mode: Mode = "new"
    prompt: str | None = None
    options: ReadOptions = ReadOptions()


class AddExpert(Record):
    action: Literal["expert"] = "expert"
    task: str
    upload: str
    mode: Mode = "new"
    prompt: str | None = None
    options: ExpertOptions = ExpertOptions()


class Correct(Record):
    action: Literal["correct"] = "correct"
    task: str
    targets: dict[str, str]  # the right label or answer, by example id


class RenameLabels(Record):
    action: Literal["rename"] = "rename"
    task: str
    labels: dict[str, str]


class DeleteExamples(Record):
    action: Literal["delete_examples"] = "delete_examples"
    task: str
    ids: tuple[str, ...]


class RemoveTask(Record):
    action: Literal["remove"] = "remove"
    task: str


class Evaluate(Record):
    action: Literal["evaluate"] = "evaluate"
    version: int
    upload: str
    task: str | None = None  # classify among this task's labels; else among the upload's own
    prompt: str | None = None  # for the upload's own labels, which are free text
    options: ReadOptions = ReadOptions()


class Export(Record):
    action: Literal["export"] = "export"
    version: int
    form: str | None = None  # of the whole model; None with `task`
    task: str | None = None  # this task's expert


Edit = Teach | AddExpert | Correct | RenameLabels | DeleteExamples | RemoveTask
Work = Annotated[Edit | Evaluate | Export, Field(discriminator="action")]
