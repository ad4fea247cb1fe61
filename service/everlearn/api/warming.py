"""Loads a new head before it is asked for. No answer relies on it: requests read the head."""

import asyncio
from uuid import UUID

import structlog

from everlearn.api.backend import Backend
from everlearn.domain.errors import EverlearnError

POLL_SECONDS = 0.2

log = structlog.get_logger(__name__)


async def follow_heads(backend: Backend) -> None:
    """For models in use here. Each move is followed once, so a tight memory cap cannot thrash."""
    known: set[UUID] = set()
    while True:
        await asyncio.sleep(POLL_SECONDS)
        if not (in_memory := set(backend.serving.warm_models)):
            continue
        try:
            heads = await backend.look_up(backend.registry.versions.heads_beside, in_memory)
        except EverlearnError:
            continue  # requests report an outage
        for version_id in heads.keys() - known - in_memory:
            await warm_head(backend, heads[version_id])
        known = set(heads)


async def warm_head(backend: Backend, model: str) -> None:
    try:
        await backend.serving.warm(await backend.look_up(backend.registry.versions.servable, model))
    except Exception as error:
        log.warning("head not warmed", model=model, error=str(error))
