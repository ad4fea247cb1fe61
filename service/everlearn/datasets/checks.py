"""Leaves out the rows that cannot be examples, and those that repeat another."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from everlearn.datasets.names import one_line
from everlearn.datasets.rows import Notes, Row, Unusable
from everlearn.domain.edits import ReadOptions
from everlearn.domain.limits import Limits

LONGEST_TASK = 200


def usable(
    rows: Sequence[Row], task: str, options: ReadOptions, limits: Limits, notes: Notes
) -> list[Row]:
    """Also gives each row its task's whole name."""
    kept = []
    for row in rows:
        try:
            (_check_label if row.question is None else _check_question)(row, limits)
            row.task = _task_name(task, row.task, options.split_by)
            kept.append(row)
        except Unusable as reason:
            notes.skip(row.source, reason)
    limits.check("tasks", len({row.task for row in kept}), "tasks in one upload")
    limits.check("labels", len({row.target for row in kept if row.question is None}), "labels")
    return kept


def _check_label(row: Row, limits: Limits) -> None:
    if row.media.video:
        raise Unusable("It is a clip, and a classifier learns from still images.")
    _check_length("label", row.target, limits.label_length)
    row.target = one_line(row.target)


def _check_question(row: Row, limits: Limits) -> None:
    _check_length("question", row.question or "", limits.text_length)
    for answer in (row.target, *row.answers, *row.choices):
        _check_length("answer", answer, limits.text_length)
    for tag in filter(None, (row.skill, row.concept)):
        _check_length("skill or concept", tag, limits.label_length)
    if max(len(row.answers), len(row.choices)) > limits.choices:
        raise Unusable(f"It has over {limits.choices} choices or answers.")


def _check_length(what: str, text: str, limit: int) -> None:
    if len(text) > limit:
        raise Unusable(f"Its {what} is over {limit:,} characters long.")
    if not text.strip():
        raise Unusable(f"It has no {what}.")


def _task_name(task: str, value: str, split_by: str | None) -> str:
    if not split_by:
        return task
    _check_length(f"value for {split_by!r}", value, LONGEST_TASK - len(task) - 1)
    printable = "".join(c if c.isprintable() else " " for c in one_line(value))
    return f"{task}-{printable}".replace("/", "-").replace("\\", "-")


def note_conflicts(rows: Sequence[Row], notes: Notes) -> None:
    by_identity = defaultdict(list)
    for row in rows:
        by_identity[row.identity].append(row)
    conflicts = [same for same in by_identity.values() if len({row.target for row in same}) > 1]
    what = "Images under two labels" if rows[0].question is None else "Questions with two answers"
    notes.find(
        "conflicting_labels",
        what + ": {}. Of each, the last was kept, and a training example before a test example.",
        [" and ".join(row.source for row in same[:3]) for same in conflicts],
    )


def without_repeats(rows: Sequence[Row], notes: Notes) -> list[Row]:
    last = {row.identity: row for row in rows}
    duplicates = []
    for row in rows:
        kept = last[row.identity]
        if kept is not row and kept.target == row.target:
            notes.skip(row.source, f"It is a duplicate of {kept.source}.")
            duplicates.append(row.source)
        elif kept is not row:
            notes.skip(row.source, f"{kept.source} comes later, and says {kept.target[:60]!r}.")
    notes.find("duplicates", "Duplicates: {}. Each example is used once.", duplicates)
    return list(last.values())


def usable_descriptions(
    descriptions: dict[str, str], labels: Collection[str], limits: Limits, notes: Notes
) -> dict[str, str]:
    kept = {}
    for label, description in sorted(descriptions.items()):
        try:
            if label not in labels:
                raise Unusable("No example has this label.")
            _check_length("text", description, limits.text_length)
            kept[label] = description
        except Unusable as reason:
            notes.skip(f"The description of {label[:200]!r}", reason)
    return kept
