"""Steps and checkpoints as files, so that a bench that was stopped carries on."""

from collections.abc import Collection
from pathlib import Path
from uuid import uuid4

from everlearn.domain.versions import Artifact


class FolderSteps:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder

    def take(self, keys: Collection[str]) -> dict[str, Artifact]:
        return {key: artifact for key in keys if (artifact := self._read(f"{key}.json"))}

    def put(self, key: str, artifact: Artifact) -> Artifact:
        self._write(f"{key}.json", artifact)
        (self._folder / f"{key}.checkpoint").unlink(missing_ok=True)
        return artifact

    def checkpoint(self, key: str) -> Artifact | None:
        return self._read(f"{key}.checkpoint")

    def save_checkpoint(self, key: str, artifact: Artifact) -> None:
        self._write(f"{key}.checkpoint", artifact)

    def _read(self, name: str) -> Artifact | None:
        file = self._folder / name
        return Artifact.model_validate_json(file.read_bytes()) if file.exists() else None

    def _write(self, name: str, artifact: Artifact) -> None:
        partial = self._folder / uuid4().hex
        partial.write_bytes(artifact.model_dump_json().encode())
        partial.replace(self._folder / name)
