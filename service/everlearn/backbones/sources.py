"""Where a backbone's files come from: the Hugging Face hub at a pinned commit, or a folder."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from huggingface_hub import HfApi, errors, snapshot_download

from everlearn.domain.errors import BadInput, Unavailable
from everlearn.domain.record import fingerprint

_TEXT = (".json", ".txt", ".model", ".jinja")
# Repositories often hold the same weights in several forms. The first that is there is fetched.
_WEIGHTS = (
    "open_clip_model.safetensors",
    "open_clip_pytorch_model.bin",
    "model*.safetensors",
    "pytorch_model*.bin",
)


def pin(name: str) -> str:
    """Download `owner/name` or `owner/name@revision`, or hash a folder; give the revision."""
    if _is_folder(name):
        return _folder_revision(Path(name))
    repository, _, revision = name.removeprefix("hf-hub:").partition("@")
    try:
        return _download(repository, revision or None).name
    except Unavailable:
        if cached := _cached(repository, revision or None):
            return cached.name
        raise


def folder(name: str, revision: str) -> Path:
    if not _is_folder(name):
        repository = name.removeprefix("hf-hub:").partition("@")[0]
        return _cached(repository, revision) or _download(repository, revision)
    if _folder_revision(Path(name)) != revision:
        raise BadInput(
            f"The files in {name} have changed since this model was made. Put the originals back.",
            code="backbone_changed",
        )
    return Path(name)


def _is_folder(name: str) -> bool:
    if name.startswith(".") or "\0" in name:
        raise BadInput(f"Give the backbone's folder {name!r} as an absolute path.")
    return Path(name).is_absolute()


def _weights(names: list[str]) -> list[str]:
    matches = ([name for name in names if Path(name).match(form)] for form in _WEIGHTS)
    return next(filter(None, matches), [])


def _needed(name: str, files: list[str]) -> list[str]:
    if not (weights := _weights(files)):
        raise BadInput(
            f"The backbone {name!r} has no weights: expected one of {', '.join(_WEIGHTS)}.",
            code="unsupported_backbone",
        )
    return sorted([*weights, *(file for file in files if file.endswith(_TEXT))])


def _folder_revision(path: Path) -> str:
    try:
        names = _needed(str(path), [file.name for file in path.iterdir()])
        return fingerprint([(name, _digest(path / name, *_stamp(path / name))) for name in names])
    except OSError as error:
        raise BadInput(
            f"The backbone's folder {path} cannot be read: {error.strerror}. "
            "It must be on the server and on every worker.",
            code="unknown_backbone",
        ) from error


def _stamp(file: Path) -> tuple[int, int]:
    status = file.stat()
    return status.st_size, status.st_mtime_ns


@cache
def _digest(file: Path, size: int, modified: int) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def _cached(repository: str, revision: str | None) -> Path | None:
    """A snapshot whose download ran to its end: the weights are fetched last."""
    with suppress(errors.LocalEntryNotFoundError):
        snapshot = Path(
            snapshot_download(
                repository, revision=revision, local_files_only=True, allow_patterns="config.json"
            )
        )
        files = [file.name for file in snapshot.iterdir()]
        shards = _weights(files)
        if shards and ("-of-" not in shards[0] or f"-of-{len(shards):05}" in shards[0]):
            return snapshot
    return None


def _download(repository: str, revision: str | None) -> Path:
    with _explained(repository):
        info = HfApi().model_info(repository, revision=revision, timeout=20)
        files = [file.rfilename for file in info.siblings or () if "/" not in file.rfilename]
        needed = _needed(repository, files)
        for batch in ([name for name in needed if name.endswith(_TEXT)], needed):
            snapshot = snapshot_download(repository, revision=info.sha, allow_patterns=batch)
        return Path(snapshot)


@contextmanager
def _explained(repository: str) -> Iterator[None]:
    try:
        yield
    except BadInput:
        raise
    except Exception as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        cause = " ".join(str(error).split())[:300]
        if status in (401, 403, 404) or isinstance(error, errors.HFValidationError):
            raise BadInput(
                f"The hub does not offer the backbone {repository!r} ({cause}). Give a hub name "
                "such as one from /v1/backbones, or a folder's absolute path; "
                "a private one needs HF_TOKEN.",
                code="unknown_backbone",
            ) from error
        raise Unavailable(
            f"Downloading the backbone {repository!r} failed ({cause}). "
            "Check the network and try again.",
            code="download_failed",
        ) from error
