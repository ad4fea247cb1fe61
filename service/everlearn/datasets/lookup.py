"""Finds the file that a manifest's row names. It looks among the upload's own files alone."""

import posixpath
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from everlearn.datasets import names
from everlearn.datasets.columns import text
from everlearn.datasets.rows import Media, NamedSplit, Unusable

# VQAv2 names COCO_train2014_000000000025.jpg as 25.
_COCO = re.compile(r"(?:coco_[a-z0-9-]+_)?(\d{12})")


class Lookup:
    def __init__(self, media: Sequence[Media]) -> None:
        self._media = media  # sorted by name
        self._by_name = {item.name: item for item in media}
        self._indexes: dict[str, dict[str, list[Media]]] = {}

    def __len__(self) -> int:
        return len(self._media)

    def find(
        self, cell: Any, manifest: str, split: NamedSplit | None = None, label: str = ""
    ) -> Media:
        """By its path from the manifest, else by the one file whose path ends the same way."""
        if isinstance(cell, Media):
            return cell
        path = text(cell).replace("\\", "/")
        folder = posixpath.dirname(manifest)
        if not path:
            raise Unusable("It names no image or clip.")
        if re.match(r"[A-Za-z][\w+.-]{1,20}://|data:", path):
            raise Unusable("It names a URL, and URLs are never fetched. Send the file itself.")
        joined = posixpath.normpath(posixpath.join(folder, path))
        if joined.startswith("../"):
            raise Unusable(f"Its path {path[:200]!r} leads outside the upload.")
        if joined in self._by_name:
            return self._by_name[joined]
        found = self._by_ending(path[:2000], folder, label)
        if split and 1 < len(found) <= 16:
            found = [m for m in found if split in map(names.split_mentioned, m.name.split("/"))]
        if len({media.digest for media in found[:17]}) > 1 or len(found) > 16:
            raise Unusable(f"Several files are called {path[:200]!r}. Give the whole path.")
        if not found:
            raise Unusable(f"Its file {path[:200]!r} is not in the upload.")
        return found[0]

    def has(self, cell: Any, manifest: str) -> bool:
        try:
            return self.find(cell, manifest).problem is None
        except Unusable:
            return False

    def _by_ending(self, path: str, folder: str, label: str) -> list[Media]:
        # The nearest folder with media: train/labels.csv must not borrow test/'s 1.jpg.
        while folder and not self._under(folder):
            folder = posixpath.dirname(folder)
        index = self._index(folder)
        key = posixpath.normpath(path).casefold()
        if found := index.get(key):
            return index.get(f"{label.casefold()}/{key}", found) if len(found) > 1 else found
        # A path from the machine that made the manifest: /home/me/data/images/1.jpg.
        parts = key.split("/")[-40:]
        for start in range(1, len(parts)):
            whole = posixpath.join(folder.casefold(), *parts[start:])
            if found := [m for m in index.get(whole, [])[:17] if m.name.casefold() == whole]:
                return found
        return []

    def _index(self, folder: str) -> dict[str, list[Media]]:
        if folder not in self._indexes:
            self._indexes[folder] = defaultdict(list)
            for media in map(self._media.__getitem__, self._under(folder)):
                for key in _endings(media):
                    self._indexes[folder][key].append(media)
        return self._indexes[folder]

    def _under(self, folder: str) -> range:
        if not folder:
            return range(len(self._media))
        first, last = (bisect_left(self._media, folder + c, key=lambda m: m.name) for c in "/0")
        return range(first, last)


def _endings(media: Media) -> Iterator[str]:
    parts = media.name.casefold().split("/")
    # The id 1 means 1.jpg, and not the 1.txt beside it.
    stem = parts[-1] if media.problem else posixpath.splitext(parts[-1])[0]
    for start in range(len(parts)):
        for last in {parts[-1], stem}:
            yield "/".join([*parts[start:-1], last])
    if coco := _COCO.fullmatch(stem):
        yield str(int(coco[1]))
