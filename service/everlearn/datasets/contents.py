"""One pass over an upload: its media go to the blob store, and its tables are read."""

import io
import re
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from everlearn.datasets import names
from everlearn.datasets.archives import Member, members
from everlearn.datasets.rows import Media, Notes, Unusable
from everlearn.datasets.shelf import THREADS, Shelf
from everlearn.datasets.tables import Table, read_tables
from everlearn.domain.errors import BadInput, TooLarge
from everlearn.domain.limits import Limits
from everlearn.storage import Blobs

# Going on without a table of such a name would teach the wrong thing.
_MANIFEST_NAME = re.compile("label|metadata|manifest|annotation|question", re.IGNORECASE)


@dataclass
class Contents:
    media: list[Media]
    tables: list[Table] = field(default_factory=list)
    unread_tables: bool = False


def read_contents(
    file: Path,
    blobs: Blobs,
    limits: Limits,
    notes: Notes,
    *,
    ignore: Collection[str],
    progress: Callable[[float], None],
) -> Contents:
    """Media and tables come back sorted by name, so the archive's own order decides nothing."""
    with blobs.scratch() as scratch, blobs.batch() as batch, ThreadPoolExecutor(THREADS) as pool:
        shelf = Shelf(batch.put, pool, limits)
        reader = _Reader(shelf, scratch / "table", limits, notes, Contents(shelf.media))
        with file.open("rb") as stream:
            is_parquet = stream.read(4) == b"PAR1"
        if is_parquet:
            reader.read_table("upload.parquet", file, progress, needed=True)
        else:
            for member in members(file, limits):
                progress(member.done)
                if member.name not in ignore:
                    reader.read(member, partial(_staying_at, member.done, progress))
        shelf.finish()
    reader.contents.media.sort(key=lambda media: (media.name, media.digest))
    reader.contents.tables.sort(key=lambda table: table.name)
    return reader.contents


def _staying_at(done: float, progress: Callable[[float], None], _: float) -> None:
    progress(done)  # it is also how a job learns that it was cancelled


@dataclass
class _Reader:
    shelf: Shelf
    spool: Path
    limits: Limits
    notes: Notes
    contents: Contents
    rows: int = 0
    manifest_bytes: int = 0

    def read(self, member: Member, progress: Callable[[float], None]) -> None:
        suffix = names.suffix(member.name)
        if names.is_system_file(member.name):
            self.notes.skip(member.name, "It is a system file, not data.")
        elif suffix in names.TABLES:
            self._read_table_member(member, progress)
        elif member.problem:
            self.notes.skip(member.name, member.problem)
        elif suffix in names.ARCHIVES:
            self.notes.skip(member.name, "It is an archive inside the archive. Unpack it first.")
        else:
            media = Media(member.name)
            try:
                self.limits.check("media_bytes", member.size, "bytes in one image or clip")
                data = io.BytesIO()  # unlike a join, it holds a large file only once
                data.writelines(member.chunks)
            except (Unusable, TooLarge) as problem:
                media.problem = str(problem)
                self.shelf.media.append(media)
            else:
                self.shelf.add(media, data.getvalue())

    def _read_table_member(self, member: Member, progress: Callable[[float], None]) -> None:
        stem = member.name.rpartition("/")[2]
        needed = bool(_MANIFEST_NAME.search(stem) or names.split_mentioned(stem))
        if names.suffix(stem) != ".parquet":
            self.manifest_bytes += member.size
            self.limits.check("manifest_bytes", self.manifest_bytes, "bytes of manifests")
        try:
            if member.problem:
                raise Unusable(member.problem)
            with self.spool.open("wb") as spool:
                spool.writelines(member.chunks)
        except Unusable as problem:
            self._unread(member.name, problem, needed)
        else:
            self.read_table(member.name, self.spool, progress, needed)

    def read_table(
        self, name: str, file: Path, progress: Callable[[float], None], needed: bool
    ) -> None:
        try:
            for table in self._tables(name, file, progress):
                self.rows += len(table.rows)
                self.limits.check("entries", self.rows, "rows in the manifests")
                self.contents.tables.append(table)
        except Unusable as problem:
            self._unread(name, problem, needed)

    def _tables(self, name: str, file: Path, progress: Callable[[float], None]) -> Iterator[Table]:
        if names.suffix(name) != ".parquet":
            yield from read_tables(name, file, self.limits, self.notes)
        else:
            from everlearn.datasets.parquet import read_parquet

            yield read_parquet(name, file, self.shelf, self.limits, progress)

    def _unread(self, name: str, problem: Unusable, needed: bool) -> None:
        if needed:
            raise BadInput(f"{name} cannot be read. {problem}", code="bad_manifest")
        self.notes.skip(name, problem)
        self.contents.unread_tables = True
