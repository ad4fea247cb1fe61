"""The versions that are in memory. They are immutable and keyed by UUID, so none goes stale."""

import asyncio
from collections import OrderedDict
from dataclasses import dataclass
from uuid import UUID

from everlearn.domain.kind import Kind, Predictor
from everlearn.domain.versions import Servable
from everlearn.kinds import open_kind
from everlearn.settings import Settings
from everlearn.storage import Blobs

MAX_VERSIONS = 64


@dataclass(frozen=True)
class Loaded:
    kind: Kind
    predictor: Predictor


class LoadedVersions:
    """Used from the event loop alone. A request keeps its version alive after an eviction."""

    def __init__(self, settings: Settings, blobs: Blobs) -> None:
        self._settings, self._blobs = settings, blobs
        self._ready = OrderedDict[UUID, Loaded]()  # the least recently used first
        self._loading: dict[UUID, asyncio.Task[Loaded]] = {}

    @property
    def ids(self) -> set[UUID]:
        return set(self._ready)

    async def get(self, version: Servable) -> Loaded:
        if version.id in self._ready:
            self._ready.move_to_end(version.id)
            return self._ready[version.id]
        if version.id not in self._loading:
            self._loading[version.id] = asyncio.create_task(self._admit(version))
        # One caller that hangs up must not cancel the load for the others.
        return await asyncio.shield(self._loading[version.id])

    async def _admit(self, version: Servable) -> Loaded:
        try:
            loaded = self._ready[version.id] = await asyncio.to_thread(self._load, version)
        finally:
            del self._loading[version.id]
        while len(self._ready) > 1 and self._overfull():
            self._ready.popitem(last=False)
        return loaded

    def _load(self, version: Servable) -> Loaded:
        kind = open_kind(version.recipe, self._settings, self._blobs)
        predictor = kind.predictor(version.state)
        _ = kind.encoder.key  # loads the tower here, off the event loop
        return Loaded(kind, predictor)

    def _overfull(self) -> bool:
        held = self._ready.values()
        towers = {loaded.kind.encoder.key: loaded.kind.encoder.nbytes for loaded in held}
        nbytes = sum(towers.values()) + sum(loaded.predictor.nbytes for loaded in held)
        return len(held) > MAX_VERSIONS or nbytes > self._settings.serving_memory_bytes
