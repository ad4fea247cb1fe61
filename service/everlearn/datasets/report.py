"""What the user should know about their examples before the model learns them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import chain, islice, zip_longest

from everlearn.datasets.lookalikes import lookalikes
from everlearn.datasets.rows import Notes, Row
from everlearn.datasets.splits import FEWEST
from everlearn.domain.reports import DataReport, LabelCount, Sample

SAMPLES, ANSWERS = 12, 1000


def data_report(rows: Sequence[Row], notes: Notes, *, by_task: bool) -> DataReport:
    counts = _label_counts(rows)
    if rows[0].question is not None:  # open answers can be as many as the rows
        counts = sorted(counts, key=lambda count: -count.train - count.test)[:ANSWERS]
    test = sum(row.split == "test" for row in rows)
    return DataReport(
        train=len(rows) - test,
        test=test,
        labels=[count if by_task else count.replace(task=None) for count in counts],
        skipped=sorted(notes.skipped, key=lambda skipped: skipped.source),
        findings=notes.findings,
        samples=_samples(rows),
    )


def note_weaknesses(rows: Sequence[Row], is_new: Callable[[Row], bool], notes: Notes) -> None:
    """What would make the model worse, or its score untrue. `is_new` rows are judged by count."""
    train = {row.media.digest: row for row in rows if row.split != "test"}
    test = {row.media.digest: row for row in rows if row.split == "test"}
    _note_lookalikes(list(test.values()), list(train.values()), notes)
    counts = _label_counts([row for row in rows if is_new(row)])
    if not train:
        message = "The upload has only test examples, so it is scored and teaches nothing."
        notes.find("nothing_to_train", message, sorted({row.task for row in rows}))
    elif rows[0].question is None:
        _note_labels(counts, notes)
        if len(counts) == 1 and all(map(is_new, rows)):
            message = "Every image has the same label. If that is not meant, add a manifest."
            notes.find("one_label", message, [counts[0].label])
    scored = {count.task for count in counts if count.test}
    notes.find(
        "nothing_held_out",
        "Tasks with no held-out examples, and so no score: {}. Add images, or a test split.",
        sorted({str(count.task) for count in counts if count.task not in scored}),
    )


def _note_lookalikes(test: Sequence[Row], train: Sequence[Row], notes: Notes) -> None:
    pairs = lookalikes([r.media.signature for r in test], [r.media.signature for r in train])
    notes.find(
        "near_duplicates",
        "Test images that look the same as a training image: {}. They may flatter the score. "
        "Remove them, or keep related images together with `group`.",
        [f"{test[n].media.name} and {train[m].media.name}" for n, m in sorted(pairs.items())],
    )


def _note_labels(counts: Sequence[LabelCount], notes: Notes) -> None:
    notes.find(
        "too_few_images",
        f"Labels with under {FEWEST} images: {{}}. More images would teach and score them better.",
        [count.label for count in counts if count.train and count.train + count.test < FEWEST],
    )
    notes.find(
        "untrained_labels",
        "Labels with test images and none to train on: {}. Check their spelling.",
        [count.label for count in counts if not count.train],
    )
    spellings = defaultdict(set)
    for count in counts:
        spellings[" ".join(count.label.casefold().replace("_", " ").split())].add(count.label)
    notes.find(
        "similar_labels",
        "Labels with several spellings: {}. Each spelling is a label; rename them to merge.",
        [" and ".join(sorted(same)) for same in spellings.values() if len(same) > 1],
    )


def _label_counts(rows: Sequence[Row]) -> list[LabelCount]:
    total = Counter((row.task, row.target) for row in rows)
    test = Counter((row.task, row.target) for row in rows if row.split == "test")
    return [
        LabelCount(task=key[0], label=key[1], train=count - test[key], test=test[key])
        for key, count in sorted(total.items())
    ]


def _samples(rows: Sequence[Row]) -> list[Sample]:
    """One of each label in turn."""
    by_target = defaultdict(list)
    for row in rows:
        by_target[row.target].append(row)
    turns = filter(None, chain.from_iterable(zip_longest(*by_target.values())))
    return [
        Sample(media=r.media.digest, target=r.target, question=r.question, video=r.media.video)
        for r in islice(turns, SAMPLES)
    ]
