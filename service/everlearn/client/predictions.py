"""Any number of images, classified in batches by one version."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import httpx
from pydantic import ValidationError

from everlearn.client import media
from everlearn.client.connection import Connection, given
from everlearn.client.progress import OnProgress, Progress
from everlearn.domain.errors import BadInput
from everlearn.domain.limits import MIB
from everlearn.domain.predictions import Classifications

_BATCH_IMAGES, _BATCH_BYTES = 64, 64 * MIB


def classify(
    connection: Connection,
    path: str,
    images: Sequence[media.Media],
    query: Mapping[str, Any],
    on_progress: OnProgress | None,
) -> Classifications:
    if isinstance(images, str | bytes | os.PathLike) or not images:
        raise BadInput("Give a list of at least one image.")
    form, results = given(**query), []
    for batch in _batches(images):
        files = [("image", image) for image in batch]
        reply = connection.call(
            Classifications, "POST", path, data=form, files=files, accept=_blames_each_image
        )
        form["version"] = reply.version  # the head may move before the next batch
        results += reply.results
        if on_progress:
            on_progress(Progress("classifying", len(results) / len(images)))
    return reply.replace(results=results)


def _batches(images: Iterable[media.Media]) -> Iterator[list[bytes]]:
    batch: list[bytes] = []
    for image in map(media.read, images):
        full = len(batch) == _BATCH_IMAGES or sum(map(len, batch)) + len(image) > _BATCH_BYTES
        if batch and full:
            yield batch
            batch = []
        batch.append(image)
    yield batch


def _blames_each_image(response: httpx.Response) -> bool:
    """A batch of nothing but bad images is a 4xx, yet the batches after it may be good."""
    try:
        Classifications.model_validate_json(response.content)
    except ValidationError:
        return False
    return True
