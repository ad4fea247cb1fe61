"""Arrays on disk under a size cap. Any file may vanish at any time, at no loss but time."""

import os
import uuid
from contextlib import suppress
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save


class DiskCache:
    def __init__(self, folder: Path, max_bytes: int) -> None:
        self._folder = folder
        self._max_bytes = max_bytes
        self._room: int | None = None  # what may be written before the folder is measured again

    def __contains__(self, key: str) -> bool:
        return self._file(key).exists()

    def get(self, key: str) -> np.ndarray | None:
        file = self._file(key)
        try:
            os.utime(file)
            return load(file.read_bytes())["features"]
        except (OSError, SafetensorError):
            return None

    def put(self, key: str, features: np.ndarray) -> None:
        if features.nbytes > self._max_bytes:
            return
        if self._room is None or self._room < features.nbytes:
            self._room = self._evict()
        self._room -= features.nbytes
        file = self._file(key)
        partial = file.with_name(uuid.uuid4().hex)
        # A full disk only costs the cache an entry.
        with suppress(OSError):
            file.parent.mkdir(parents=True, exist_ok=True)
            try:
                partial.write_bytes(save({"features": features}))
                partial.replace(file)
            finally:
                partial.unlink(missing_ok=True)

    def _file(self, key: str) -> Path:
        return self._folder / key[:2] / key

    def _evict(self) -> int:
        """Drop the least recently used files until a tenth of the cap is free."""
        files = []
        for file in self._folder.glob("*/*"):
            with suppress(FileNotFoundError):
                status = file.stat()
                files.append((status.st_mtime, status.st_size, file))
        used, tenth = sum(size for _, size, _ in files), self._max_bytes // 10
        for _, size, file in sorted(files):
            if used + tenth <= self._max_bytes:
                break
            file.unlink(missing_ok=True)
            used -= size
        return tenth  # no more, since other processes write here too
