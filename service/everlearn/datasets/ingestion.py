"""From an uploaded file to checked examples, each with its side, and a report."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from everlearn.datasets import checks, splits
from everlearn.datasets.contents import read_contents
from everlearn.datasets.reading import UNUSED, read_rows
from everlearn.datasets.report import data_report, note_weaknesses
from everlearn.datasets.rows import Notes, Row
from everlearn.domain.edits import ReadOptions
from everlearn.domain.errors import BadInput
from everlearn.domain.limits import Limits
from everlearn.domain.plan import Example
from everlearn.domain.recipe import KindName
from everlearn.domain.reports import DataReport
from everlearn.storage import Blobs

FORMS = {
    "classifier": "Put each label's images in a folder (cat/1.jpg), or add a manifest with the "
    "columns `image` and `label`.",
    "vqa": "Put the images beside a manifest, such as train.jsonl, whose rows have `image` or "
    "`video`, `question` and `answer`.",
}


@dataclass(frozen=True)
class Ingested:
    tasks: dict[str, list[Example]]
    descriptions: dict[str, str]  # by label
    report: DataReport


def ingest(
    file: Path,
    kind: KindName,
    options: ReadOptions,
    blobs: Blobs,
    limits: Limits,
    *,
    task: str,
    known: Callable[[str], Collection[str] | None],
    hold_out: bool = True,
    ignore: Collection[str] = (),
    progress: Callable[[float], None] = lambda _: None,
) -> Ingested:
    """Read an upload and store its media. Every form of the same data gives the same examples.

    `known` gives a task's labels if this is an append to it. Without `hold_out` every example is
    `test`. `ignore` names files of the archive that are used elsewhere.
    """
    limits.check("upload_bytes", file.stat().st_size, "bytes in one upload")
    notes = Notes()
    contents = read_contents(file, blobs, limits, notes, ignore=ignore, progress=progress)
    rows, descriptions = read_rows(contents, kind, options, set(known(task) or ()), notes)
    rows = checks.usable(rows, task, options, limits, notes)
    if not rows:
        raise _no_examples(kind, notes)

    checks.note_conflicts(rows, notes)
    tasks = sorted({row.task for row in rows}, key=_natural)
    taught = {name: set(labels) for name in tasks if (labels := known(name)) is not None}
    if hold_out:
        rows = _divided(rows, kind, taught, notes)
    else:
        rows = sorted(checks.without_repeats(rows, notes), key=lambda row: row.identity)
        for row in rows:
            row.split = "test"

    examples: dict[str, list[Example]] = {name: [] for name in tasks}
    for row in rows:
        examples[row.task].append(_example(row))
    labels = {row.target for row in rows}.union(*taught.values())
    descriptions = checks.usable_descriptions(descriptions, labels, limits, notes)
    progress(1)
    return Ingested(
        {name: found for name, found in examples.items() if found},
        descriptions,
        data_report(rows, notes, by_task=bool(options.split_by)),
    )


def _divided(
    rows: Sequence[Row], kind: KindName, taught: dict[str, set[str]], notes: Notes
) -> list[Row]:
    def adds_to_known(row: Row) -> bool:
        return row.task in taught and (kind == "vqa" or row.target in taught[row.task])

    splits.settle_named_splits(rows, bool(taught), notes)
    rows = checks.without_repeats(splits.without_overlap(rows, notes), notes)
    rows.sort(key=lambda row: row.identity)
    if not any(row.split == "test" for row in rows):
        hold_out = splits.hold_out_by_hash if kind == "vqa" else splits.hold_out_by_label
        hold_out(rows, adds_to_known)
    note_weaknesses(rows, lambda row: not adds_to_known(row), notes)
    return rows


def _natural(name: str) -> list[str]:
    """`week-2` comes before `week-10`."""
    return [
        *(part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)),
        name,
    ]


def _example(row: Row) -> Example:
    return Example(
        media=row.media.digest,
        target=row.target,
        split="test" if row.split == "test" else "train",
        source=row.source,
        video=row.media.video,
        question=row.question,
        answers=row.answers,
        choices=row.choices,
        skill=row.skill,
        concept=row.concept,
    )


def _no_examples(kind: KindName, notes: Notes) -> BadInput:
    """There is no report, so the message gives the commonest reasons."""
    alike = defaultdict(list)
    for skipped in notes.skipped:
        alike[re.sub("'.*'", "", skipped.reason)].append(skipped)
    causes = []
    ranked = sorted(alike.values(), key=lambda same: (same[0].reason == UNUSED, -len(same)))
    for first, *others in ranked[:4]:
        more = f" (and {len(others):,} more)" if others else ""
        causes.append(f"{first.source}{more}: {first.reason}")
    message = " ".join(["The upload has no usable examples.", *causes, FORMS[kind]])
    return BadInput(message, code="no_examples")
