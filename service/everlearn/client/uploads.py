"""Request bodies that stream in flat memory, and give the same bytes each time they are sent."""

import json
import os
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from everlearn.client import media
from everlearn.client.progress import OnProgress, Progress
from everlearn.domain.errors import BadInput

Row: TypeAlias = Mapping[str, Any]
Data: TypeAlias = media.Location | bytes | Iterable[Row]
Part: TypeAlias = Path | bytes

_CHUNK = 2**20


@dataclass(frozen=True)
class Upload:
    parts: Callable[[], Iterable[Part]]
    size: int
    on_progress: OnProgress | None

    @classmethod
    def of(cls, data: Data, on_progress: OnProgress | None = None) -> "Upload":
        """A file or bytes go as they are; a folder or rows go as a tar, made on the way."""
        parts: Callable[[], Iterable[Part]]
        if not isinstance(data, str | os.PathLike | bytes):
            parts = partial(_tar, _row_files(data).items)
        elif not isinstance(data, bytes) and media.existing(data).is_dir():
            parts = partial(_tar, partial(_folder_files, Path(data), _top(Path(data))))
        else:
            parts = partial(list, [media.content(data)])
        return cls(parts, sum(map(_size, parts())), on_progress)

    @property
    def headers(self) -> dict[str, str]:
        return {"Content-Type": "application/octet-stream", "Content-Length": str(self.size)}

    def __iter__(self) -> Iterator[bytes]:
        sent, pending = 0, bytearray()
        for piece in _pieces(self.parts()):
            if len(pending) >= _CHUNK:
                yield bytes(pending)
                pending.clear()
                self._report(sent)
            pending += piece
            sent += len(piece)
            if sent > self.size:
                break
        # The last chunk waits for this check, so the service never accepts a torn upload.
        if sent != self.size:
            raise BadInput("The files changed while they were being sent. Send them again.")
        yield bytes(pending)
        self._report(sent)

    def _report(self, sent: int) -> None:
        if self.on_progress and self.size:
            self.on_progress(Progress("uploading", sent / self.size))


@contextmanager
def zipped_if_folder(weights: media.Location | bytes) -> Iterator[Part]:
    """The service reads a checkpoint of several files from a zip."""
    if isinstance(weights, bytes) or not media.existing(weights).is_dir():
        yield media.content(weights)
        return
    with tempfile.TemporaryDirectory() as scratch:
        bundle = Path(scratch, "expert.zip")
        with zipfile.ZipFile(bundle, "w", strict_timestamps=False) as archive:
            for path in media.walk(Path(weights)):
                archive.write(path, path.relative_to(weights))
        yield bundle


def _top(folder: Path) -> str:
    """A folder with no folders in it is one label's, so its name has to travel too."""
    parents = {path.parent for path in media.walk(folder)}
    name = Path(os.path.abspath(folder)).name  # noqa: PTH100 (a link keeps its own name)
    return f"{name}/" if parents == {folder} else ""


def _folder_files(folder: Path, top: str) -> Iterator[tuple[str, Part]]:
    for path in media.walk(folder, quiet=True):
        yield top + path.relative_to(folder).as_posix(), path


def _row_files(rows: Iterable[Row]) -> dict[str, Part]:
    """Each row's image or clip as a file, and a manifest of the rows that names them."""
    files: dict[str, Part] = {}
    lines = []
    for number, row in enumerate(rows, start=1):
        if not isinstance(row, Mapping) or not row.keys() & {"image", "video"}:
            raise BadInput(f"Row {number} must be a dict with an 'image' or a 'video'.")
        column = "image" if "image" in row else "video"
        found = media.content(row[column])
        name = f"{number}-{found.name}" if isinstance(found, Path) else f"{number}.{column}"
        files[name] = found
        lines.append(json.dumps({**row, column: name}))
    return {"metadata.jsonl": "\n".join(lines).encode(), **files}


def _tar(files: Callable[[], Iterable[tuple[str, Part]]]) -> Iterator[Part]:
    for name, part in files():
        header = tarfile.TarInfo(name)  # with no time or owner
        header.size = _size(part)
        yield from (header.tobuf(), part, bytes(-header.size % tarfile.BLOCKSIZE))
    yield bytes(2 * tarfile.BLOCKSIZE)


def _size(part: Part) -> int:
    return len(part) if isinstance(part, bytes) else part.stat().st_size


def _pieces(parts: Iterable[Part]) -> Iterator[bytes]:
    for part in parts:
        if isinstance(part, bytes):
            yield from (part[start : start + _CHUNK] for start in range(0, len(part), _CHUNK))
        else:
            with part.open("rb", buffering=0) as file:
                yield from iter(partial(file.read, _CHUNK), b"")
