"""Images and clips as callers hold them, and the folders that they keep them in."""

import io
import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from everlearn.domain.errors import BadInput
from everlearn.domain.text import printable

if TYPE_CHECKING:
    from PIL import Image

Location: TypeAlias = str | os.PathLike[str]
Media: TypeAlias = "Location | bytes | Image.Image"

log = logging.getLogger(__name__)

_CLIPS = (".mp4", ".m4v", ".mov", ".webm", ".mkv", ".avi")
_CLUTTER = (".DS_Store", "__MACOSX", "Thumbs.db", "desktop.ini")
_PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")


def existing(location: Location) -> Path:
    if not os.path.exists(location):  # noqa: PTH110 (to a Path, "" is the current folder)
        raise BadInput(f"There is no file or folder at {os.fspath(location)!r}.", code="no_file")
    return Path(location)


def content(media: Media) -> Path | bytes:
    """A file is left on disk, to be read when it is sent."""
    if isinstance(media, bytes):
        return media
    if isinstance(media, str | os.PathLike):
        if (path := existing(media)).is_dir():
            raise BadInput(f"{path} is a folder. Give one image or clip here.")
        return path
    return _lossless(media)


def read(media: Media) -> bytes:
    found = content(media)
    return found if isinstance(found, bytes) else found.read_bytes()


def is_clip(media: Media) -> bool:
    return isinstance(media, str | os.PathLike) and Path(media).suffix.lower() in _CLIPS


def walk(folder: Path, *, quiet: bool = False) -> Iterator[Path]:
    """A folder's files in a fixed order, through links. Hidden ones, such as `.env`, stay home."""
    hidden: list[str] = []
    files = _walk(folder, (), hidden)
    if (first := next(files, None)) is None:
        raise BadInput(f"There are no files in {folder}, or only hidden ones.", code="no_file")
    yield first
    yield from files
    if hidden and not quiet:
        names = printable(", ".join(hidden[:5]) + ", ..." * (len(hidden) > 5))
        log.warning("Left out %d with a name that starts with a dot: %s", len(hidden), names)


def _walk(folder: Path, above: tuple[Path, ...], hidden: list[str]) -> Iterator[Path]:
    real = folder.resolve()
    if real in above:
        raise BadInput(f"{folder} links back to a folder that holds it. Remove the link.")
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name in _CLUTTER or entry.name.startswith("._"):
            continue
        if entry.name.startswith("."):
            hidden.append(entry.path)
        elif entry.is_dir():
            yield from _walk(folder / entry.name, (*above, real), hidden)
        elif entry.is_file():
            yield folder / entry.name
        else:
            raise BadInput(f"{entry.path} is a broken link, or not a plain file. Remove it.")


def _lossless(image: "Image.Image") -> bytes:
    from PIL import Image, ImageOps

    if not isinstance(image, Image.Image):
        raise TypeError(f"Expected a path, bytes or a PIL image, not {type(image).__name__}.")
    upright, file = ImageOps.exif_transpose(image), io.BytesIO()
    upright.save(file, "PNG" if upright.mode in _PNG_MODES else "TIFF", compress_level=1)
    return file.getvalue()
