"""Gives each row its side. An image, and a group, is never on both."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

from everlearn.datasets.rows import Notes, Row

FEWEST = 5  # one in five is held out, so fewer cannot spare one


def units(rows: Sequence[Row]) -> dict[str, list[Row]]:
    """Rows that share an image or a group, directly or not, under the least of their hashes."""
    parents: dict[str, str] = {}

    def root(key: str) -> str:
        while (parent := parents.get(key, key)) != key:
            parents[key] = parents.get(parent, parent)
            key = parent
        return key

    first_group: dict[str, str] = {}
    for row in rows:
        if row.group:
            group = hashlib.sha256(row.group.encode()).hexdigest()
            least, other = sorted(
                map(root, (group, first_group.setdefault(row.media.digest, group)))
            )
            parents[other] = least
    found = defaultdict(list)
    for row in rows:
        found[root(first_group.get(row.media.digest, row.media.digest))].append(row)
    return dict(sorted(found.items()))


def settle_named_splits(rows: Sequence[Row], appending: bool, notes: Notes) -> None:
    """Afterwards a row is `test`, or may train."""
    said = {row.split for row in rows}
    validation = [row for row in rows if row.split == "validation"]
    only = said == {"validation"} and not appending
    if only:
        message = "The upload has only a validation split, so it was divided as if it had none."
        notes.find("only_validation", message, [row.source for row in validation])
    elif "test" in said:
        message = "Validation examples: {}. They are held out and scored with the test examples."
        notes.find("validation_held_out", message, [row.source for row in validation])
    for row in validation:
        row.split = None if only else "test"


def without_overlap(rows: Sequence[Row], notes: Notes) -> list[Row]:
    """A score on what was learned would flatter, so such test rows are left out."""
    leaking: dict[Row, Row] = {}
    for unit in units(rows).values():
        training = {row.media.digest: row for row in unit if row.split != "test"}
        for row in unit:
            if training and row.split == "test":
                leaking[row] = training.get(row.media.digest) or next(iter(training.values()))
    for row, trained in leaking.items():
        shared = "image" if row.media.digest == trained.media.digest else "group"
        notes.skip(row.source, f"Its {shared} is also in training ({trained.source}).")
    notes.find(
        "train_test_overlap",
        "Test examples whose image or group is also in training: {}. They are not scored.",
        [row.source for row in leaking],
    )
    return [row for row in rows if row not in leaking]


def hold_out_by_label(rows: Sequence[Row], must_train: Callable[[Row], bool]) -> None:
    """A fifth of each label, lowest hashes first. A group never takes over half of a label."""
    total = Counter((row.task, row.target) for row in rows)
    held: Counter[tuple[str, str]] = Counter()
    for unit in units(rows).values():
        sizes = Counter((row.task, row.target) for row in unit)
        wanted = any(held[label] < total[label] // FEWEST for label in sizes)
        affordable = all(
            total[label] >= FEWEST and 2 * (held[label] + size) <= total[label]
            for label, size in sizes.items()
        )
        if wanted and affordable and not any(map(must_train, unit)):
            held.update(sizes)
            _hold(unit)


def hold_out_by_hash(rows: Sequence[Row], must_train: Callable[[Row], bool]) -> None:
    """The lowest fifth of the hash's range, so an image takes the same side in every upload.

    In a small upload chance may pick none, or most; then the lowest fifth by count is taken.
    """
    free = {key: unit for key, unit in units(rows).items() if not any(map(must_train, unit))}
    count = sum(int(key, 16) < 2**256 // FEWEST for key in free)
    if not 0 < 2 * count <= len(free) or len(free) < FEWEST:
        count = len(free) // FEWEST
    for unit in list(free.values())[:count]:
        _hold(unit)


def _hold(unit: Iterable[Row]) -> None:
    for row in unit:
        row.split = "test"
