"""One job a GPU: each of a site's job processes holds a lock on the device that it uses."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import structlog
from filelock import FileLock, Timeout

from everlearn.settings import Settings

log = structlog.get_logger(__name__)


@contextmanager
def own_device(settings: Settings) -> Iterator[str]:
    """The device to learn on. With `auto` or `cuda`, that is the first GPU that is free."""
    import torch

    from everlearn.backbones.devices import pick_device

    device = pick_device(settings)
    if device.type != "cuda":
        yield str(device)
        return
    named = settings.device.startswith("cuda:")
    indices = [device.index] if named else range(torch.cuda.device_count())
    uuids = {index: str(torch.cuda.get_device_properties(index).uuid) for index in indices}
    with first_free(uuids, settings.data_dir / "gpus") as index:
        torch.cuda.set_device(index)
        yield f"cuda:{index}"


@contextmanager
def first_free(uuids: Mapping[int, str], folder: Path) -> Iterator[int]:
    locks = {index: FileLock(folder / f"{uuid}.lock") for index, uuid in uuids.items()}
    if (index := _lock_one(locks)) is None:
        log.warning("standing by: every GPU has a worker already")
    while index is None:
        time.sleep(1)
        index = _lock_one(locks)
    try:
        yield index
    finally:
        locks[index].release()


def _lock_one(locks: Mapping[int, FileLock]) -> int | None:
    for index, lock in locks.items():
        with suppress(Timeout):
            lock.acquire(blocking=False)
            return index
    return None
