"""Local disk: scratch folders that do not outlive their process, and running out of room."""

import errno
import fcntl
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from everlearn.domain.errors import Unavailable

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def disk_errors() -> Iterator[None]:
    """Raise `Unavailable` for a full disk."""
    try:
        yield
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        raise Unavailable(
            f"The service cannot write to its disk ({error.strerror}). "
            "Free some space, for one with `everlearn prune`, and try again.",
            code="disk_full",
        ) from error


def sync(path: Path) -> None:
    """Make a file's content, or a folder's names, survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class ScratchSpace:
    """Each folder is locked by its process, so one that can be locked has been left behind."""

    def __init__(self, root: Path) -> None:
        self.root = root

    @contextmanager
    def folder(self) -> Iterator[Path]:
        with disk_errors():
            self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
            folder = self.root / uuid.uuid4().hex
            with _owning(folder):
                folder.mkdir()
                yield folder

    def sweep(self) -> None:
        for folder in self.root.glob("*/"):
            with suppress(OSError), _owning(folder):
                pass


@contextmanager
def _owning(folder: Path) -> Iterator[None]:
    lock = folder.with_suffix(".lock")
    with lock.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        try:
            yield
        finally:
            shutil.rmtree(folder, ignore_errors=True)
            lock.unlink(missing_ok=True)
