"""From a request's body to one durable blob, in flat memory."""

import tarfile
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path

from anyio import to_thread

from everlearn.api.backend import Backend
from everlearn.api.calls import Call
from everlearn.api.multipart import MultipartSpool, Part, is_multipart
from everlearn.api.openapi import BINARY
from everlearn.datasets.names import MEDIA, suffix
from everlearn.domain.errors import BadInput, Unavailable
from everlearn.domain.limits import MIB, Limits

UPLOAD_BODY = {
    "requestBody": {
        "required": True,
        "description": "One archive or file, or loose files named by their paths, as `cat/1.jpg`.",
        "content": {
            "application/octet-stream": {"schema": BINARY},
            "multipart/form-data": {
                "schema": {
                    "type": "object",
                    "required": ["file"],
                    "additionalProperties": False,
                    "properties": {"file": {"type": "array", "minItems": 1, "items": BINARY}},
                }
            },
        },
    }
}


async def store_upload(call: Call) -> str:
    """Returns the blob's digest."""
    blobs, headers = call.backend.blobs, call.request.headers
    check_disk(call.backend, int(headers.get("content-length", 0)))
    with blobs.scratch() as folder:
        file, parts = folder / "upload", []
        with file.open("wb") as spool:
            if is_multipart(content_type := headers.get("content-type", "")):
                form = MultipartSpool(content_type, spool, partial(_check_part, call.limits))
                await _pour(call, form.write)
                parts = form.finish()
            else:
                await _pour(call, spool.write)
        size = file.stat().st_size
        if not size:
            raise BadInput("The upload is empty. Send a file as the body, or as multipart `file`.")
        if len(parts) > 1 or any(suffix(part.filename or "") in MEDIA for part in parts):
            check_disk(call.backend, size)
            file = await to_thread.run_sync(_pack, file, parts)
        return await to_thread.run_sync(blobs.put_file, file)


def check_disk(backend: Backend, incoming: int = 0) -> None:
    """The reserve is what lets a rollback be written, however much is uploaded."""
    free, reserve = backend.blobs.free_bytes(), backend.settings.disk_reserve_bytes
    if free - incoming < reserve:
        raise Unavailable(
            f"The service's disk has too little room: it keeps {reserve:,} bytes in reserve. "
            "Free some space, for one with `everlearn prune`, and try again.",
            code="disk_full",
        )


async def _pour(call: Call, write: Callable[[bytes], object]) -> None:
    pending = bytearray()
    async for chunk in call.request.stream():
        pending += chunk
        if len(pending) >= 4 * MIB:
            check_disk(call.backend, len(pending))
            await to_thread.run_sync(write, bytes(pending))
            pending.clear()
    await to_thread.run_sync(write, bytes(pending))


def _check_part(limits: Limits, part: Part, count: int) -> None:
    limits.check("entries", count, "files in one upload")
    if part.field != "file":
        raise BadInput(
            f"The form has a field {part.field[:80]!r}. Send files as `file`, "
            "and everything else in the query string."
        )


def _pack(spool: Path, parts: Sequence[Part]) -> Path:
    """A tar with no times or owners, in order of name: the same files give the same blob."""
    parts = sorted(parts, key=lambda part: part.filename or "")
    names = [part.filename or "" for part in parts]
    mend = "Give each its path in the dataset, as in `-F 'file=@1.jpg;filename=cat/1.jpg'`."
    if not all(names) or any("\0" in name for name in names):
        raise BadInput(f"One of the files has no usable name. {mend}")
    if twice := next((name for name, following in pairwise(names) if name == following), None):
        raise BadInput(f"Two files are named {twice[:200]!r}. {mend}")
    packed = spool.with_suffix(".tar")
    with spool.open("rb") as source, tarfile.open(packed, "w") as archive:
        for name, part in zip(names, parts, strict=True):
            member = tarfile.TarInfo(name)
            member.size = part.size
            source.seek(part.start)
            archive.addfile(member, source)
    spool.unlink()
    return packed
