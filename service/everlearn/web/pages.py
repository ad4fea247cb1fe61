"""Serves `/`, `/docs` and `/static`. They hold no data, so they need no key."""

import mimetypes
from pathlib import Path
from typing import Any

from fastapi import FastAPI
from starlette.responses import FileResponse, Response
from starlette.staticfiles import StaticFiles

STATIC = Path(__file__).parent / "static"

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src 'self' blob: data:; media-src blob:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    # Revalidate, so that an upgrade never leaves a browser with a mix of old and new modules.
    "Cache-Control": "no-cache",
}


class Assets(StaticFiles):
    def file_response(self, *args: Any, **kwargs: Any) -> Response:
        response = super().file_response(*args, **kwargs)
        response.headers.update(HEADERS)
        return response


def mount_dashboard(app: FastAPI) -> None:
    """Make the app with `docs_url=None, redoc_url=None`: FastAPI's own pages load from a CDN."""
    # Windows' registry may call .js plain text, which browsers refuse to run as a module.
    mimetypes.add_type("text/javascript", ".js")

    @app.get("/", include_in_schema=False)
    def dashboard() -> FileResponse:
        return FileResponse(STATIC / "index.html", headers=HEADERS)

    @app.get("/docs", include_in_schema=False)
    def reference() -> FileResponse:
        return FileResponse(STATIC / "docs.html", headers=HEADERS)

    app.mount("/static/swagger", Assets(packages=[("fastapi_offline", "static")]))
    app.mount("/static", Assets(directory=STATIC))
