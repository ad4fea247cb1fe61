"""Puts the routes, the guards and the dashboard together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache, partial

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.middleware.gzip import DEFAULT_EXCLUDED_CONTENT_TYPES, GZipMiddleware

from everlearn import __version__
from everlearn.api.backend import Backend
from everlearn.api.edge import Edge
from everlearn.api.errors import pass_on
from everlearn.api.openapi import describe
from everlearn.api.routes import ROUTERS
from everlearn.api.warming import follow_heads
from everlearn.settings import Settings
from everlearn.web import mount_dashboard


def create_app(settings: Settings) -> FastAPI:
    backend = Backend(settings)
    app = FastAPI(
        title="everlearn",
        summary="One model that keeps learning.",
        version=__version__,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        # Otherwise OpenTelemetry settings in the environment would send requests' data away.
        telemetry={
            "tracing": False,
            "metrics": False,
            "logs": False,
            "operation_spans": False,
            "auto_configure": False,
        },
        exception_handlers={HTTPException: pass_on, RequestValidationError: pass_on},
        lifespan=_lifespan,
    )
    app.state.backend = backend
    for router in ROUTERS:
        app.include_router(router)
    mount_dashboard(app)
    app.openapi = cache(partial(describe, app))  # type: ignore[method-assign]
    app.add_middleware(
        GZipMiddleware,
        minimum_size=16_384,
        compresslevel=1,
        exclude_content_types=(*DEFAULT_EXCLUDED_CONTENT_TYPES, "application/octet-stream"),
    )
    app.add_middleware(Edge, backend=backend)
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    following = asyncio.create_task(follow_heads(app.state.backend))
    yield
    following.cancel()
    app.state.backend.close()
