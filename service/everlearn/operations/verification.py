"""Check each blob against its hash, and that every blob in use is there."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

from everlearn.domain.errors import Gone
from everlearn.domain.record import Record
from everlearn.operations.references import blobs_in_use
from everlearn.registry import Registry
from everlearn.storage import Blobs

Result = TypeVar("Result")

_READERS = 8


class Inventory(Record):
    """The sound blobs, counted, and the digests of the others."""

    blobs: int
    bytes: int
    missing: list[str]
    damaged: list[str]

    @property
    def sound(self) -> bool:
        return not (self.missing or self.damaged)


def verify(registry: Registry, blobs: Blobs) -> Inventory:
    def check(digest: str) -> tuple[str, str | None, int]:
        content, size = hashlib.sha256(), 0
        try:
            for chunk in blobs.stream(digest):
                content.update(chunk)
                size += len(chunk)
        except Gone:
            return digest, None, 0
        return digest, content.hexdigest(), size

    wanted = blobs_in_use(registry, blobs).digests | {blob.digest for blob in blobs}
    found = take_stock(side_by_side(check, wanted))
    if not found.missing:
        return found
    # One that was pruned meanwhile is not lost.
    lost = blobs_in_use(registry, blobs).digests.intersection(found.missing)
    return found.replace(missing=sorted(lost))


def take_stock(readings: Iterable[tuple[str, str | None, int]]) -> Inventory:
    """From each blob's name, the digest of its content (None if it is not there) and its size."""
    count = total = 0
    missing, damaged = [], []
    for name, content, size in readings:
        if content is None:
            missing.append(name)
        elif content != name:
            damaged.append(name)
        else:
            count, total = count + 1, total + size
    return Inventory(blobs=count, bytes=total, missing=sorted(missing), damaged=sorted(damaged))


def side_by_side(read: Callable[[str], Result], digests: Iterable[str]) -> Iterator[Result]:
    """`map` in threads, which hides S3's latency, with only a few results waiting in memory."""
    remaining = iter(digests)
    with ThreadPoolExecutor(_READERS) as pool:
        while portion := list(islice(remaining, 4 * _READERS)):
            yield from pool.map(read, portion)
