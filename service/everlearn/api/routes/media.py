"""What a model sees of an example."""

import io
from contextlib import suppress
from threading import Lock
from typing import Annotated
from uuid import UUID

from anyio import to_thread
from cachetools import LRUCache, cached
from fastapi import Path, Response

from everlearn.api.calls import Call, Reading
from everlearn.api.fields import ModelName
from everlearn.api.guard import guarded
from everlearn.api.openapi import file_of
from everlearn.domain.errors import Gone, NotFound
from everlearn.learning.shelf import read_examples
from everlearn.storage import Blobs

JPEG = "image/jpeg"

router = guarded("teach", tag="tasks")


@router.get("/models/{model}/media/{digest}", response_class=Response, responses=file_of(JPEG))
async def get_media(
    call: Reading,
    model: ModelName,
    digest: Annotated[str, Path(pattern="^[0-9a-f]{64}$")],
    video: bool = False,
) -> Response:
    """An example's `media` after decoding and resizing; of a clip, the middle frame."""
    limiter = call.backend.thumbnail_threads
    picture = await to_thread.run_sync(_picture, call, digest, video, limiter=limiter)
    return Response(picture, media_type=JPEG, headers={"Cache-Control": "private, max-age=3600"})


def _picture(call: Call, digest: str, video: bool) -> bytes:
    from PIL import Image

    from everlearn.datasets.media import pixels

    model_id = call.model_id()
    if not _belongs(call, model_id, digest):
        raise NotFound(
            "The model has no such image or clip. Use the `media` of one of its examples."
        )
    settings = call.registry.versions.servable(model_id).recipe.settings
    assert settings.image_size
    frames = pixels(
        call.backend.blobs.read(digest),
        video=video,
        size=settings.image_size,
        resize=settings.resize,
        frames=1,
        limits=call.limits,
    )
    file = io.BytesIO()
    Image.fromarray(frames[0]).save(file, "JPEG", quality=90)
    return file.getvalue()


def _belongs(call: Call, model_id: UUID, digest: str) -> bool:
    """All models share one store, and a key may be for only one of them."""
    for lesson in call.registry.versions.example_lists(model_id):
        with suppress(Gone):
            if digest in _media_of(call.backend.blobs, lesson):
                return True
    return call.registry.jobs.report_shows(model_id, digest)


@cached(LRUCache(1_000_000, lambda media: 1 + len(media)), key=lambda _, d: d, lock=Lock())
def _media_of(blobs: Blobs, lesson: str) -> frozenset[str]:
    return frozenset(example.media for example in read_examples(blobs, lesson))
