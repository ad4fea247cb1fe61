"""Health, metrics and who is calling. These need no key, and name no model."""

from typing import Literal

import anyio
from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.responses import PlainTextResponse

from everlearn import __version__
from everlearn.api.backend import Backend
from everlearn.api.calls import Reading
from everlearn.api.guard import identify
from everlearn.domain.errors import Unavailable
from everlearn.domain.record import Record
from everlearn.registry import Scope

PATIENCE_SECONDS = 5

router = APIRouter(tags=["site"])


class Health(Record):
    status: Literal["ok"] = "ok"


class Readiness(Health):
    # Without workers, or without disk, a replica still predicts and rolls back.
    workers: int
    accepts_uploads: bool


class KeyInfo(Record):
    name: str
    scopes: tuple[Scope, ...]
    model: str | None


class SiteInfo(Record):
    version: str
    keys: bool
    key: KeyInfo | None


@router.get("/healthz")
async def health() -> Health:
    """The process is alive."""
    return Health()


@router.get("/readyz")
async def readiness(call: Reading) -> Readiness:
    """The database and the blob store both answer; else 503."""
    with anyio.move_on_after(PATIENCE_SECONDS):
        return await anyio.to_thread.run_sync(_probe, call.backend, abandon_on_cancel=True)
    raise Unavailable(f"The database or the blob store gave no answer in {PATIENCE_SECONDS} s.")


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(call: Reading) -> Response:
    """Prometheus text."""
    backend, gauges = call.backend, call.backend.metrics
    gauges.warm_versions.set(len(backend.serving.warm_models))
    gauges.free_bytes.set(backend.blobs.free_bytes())
    try:
        with anyio.fail_after(PATIENCE_SECONDS):
            gauges.workers.set(await backend.look_up(call.registry.workers.alive))
            for state, count in (await backend.look_up(call.registry.jobs.unfinished)).items():
                gauges.jobs.labels(state).set(count)
        gauges.database_up.set(1)
    except (Unavailable, TimeoutError):
        gauges.database_up.set(0)
    return Response(generate_latest(gauges.all), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@router.get("/v1/site")
def get_site(call: Reading) -> SiteInfo:
    """Whether keys are on, and what the key that came with this request may do."""
    on, key = identify(call.backend, call.request.headers)
    return SiteInfo(version=__version__, keys=on, key=KeyInfo(**dict(key)) if key else None)


def _probe(backend: Backend) -> Readiness:
    backend.blobs.ping()
    has_room = backend.blobs.free_bytes() >= backend.settings.disk_reserve_bytes
    return Readiness(workers=backend.registry.workers.alive(), accepts_uploads=has_room)
