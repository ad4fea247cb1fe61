"""Immutable blobs, named by their SHA-256, in a folder or in S3."""

from pathlib import Path

from everlearn.domain.errors import BadInput
from everlearn.settings import Settings
from everlearn.storage.blobs import Batch, Blobs, StoredBlob, digest_of
from everlearn.storage.disk import disk_errors
from everlearn.storage.folder import FolderBlobs

__all__ = ["Batch", "Blobs", "FolderBlobs", "StoredBlob", "digest_of", "disk_errors", "open_blobs"]


def open_blobs(settings: Settings) -> Blobs:
    url = settings.storage_url or str(settings.data_dir / "blobs")
    if url.startswith("s3://"):
        from everlearn.storage.s3 import S3Blobs

        return S3Blobs(url, settings)
    folder = url.removeprefix("file://")
    if "://" in folder:
        raise BadInput(
            f"Blobs cannot be kept in {url.partition('://')[0]}://. "
            "Set EVERLEARN_STORAGE_URL to a folder or to s3://bucket/prefix."
        )
    return FolderBlobs(Path(folder))
