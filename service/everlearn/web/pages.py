"""Serves `/`, `/docs` and `/static`. They hold no data, so they need no key."""

import mimetypes
from pathlib import Path
from typing import Any

from fastapi import FastAPI
from starlette.responses import HTMLResponse, Response
from starlette.staticfiles import StaticFiles

from everlearn.domain.record import fingerprint

STATIC = Path(__file__).parent / "static"

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src 'self' blob: data:; media-src blob:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


class ImmutableFiles(StaticFiles):
    def file_response(self, *args: Any, **kwargs: Any) -> Response:
        response = super().file_response(*args, **kwargs)
        response.headers.update(HEADERS | {"Cache-Control": "max-age=31536000, immutable"})
        return response


def mount_dashboard(app: FastAPI) -> None:
    """Make the app with `docs_url=None, redoc_url=None`: FastAPI's own pages load from a CDN."""
    # Windows' registry may call .js plain text, which browsers refuse to run as a module.
    mimetypes.add_type("text/javascript", ".js")
    # Named by their content, the many modules are fetched once, and never mix across an upgrade.
    edition = fingerprint([file.read_text("utf-8") for file in _assets()])[:12]

    def page(name: str) -> HTMLResponse:
        html = (STATIC / name).read_text("utf-8").replace("{edition}", edition)
        return HTMLResponse(html, headers=HEADERS)

    @app.get("/", include_in_schema=False)
    def dashboard() -> HTMLResponse:
        return page("index.html")

    @app.get("/docs", include_in_schema=False)
    def reference() -> HTMLResponse:
        return page("docs.html")

    app.mount("/static/swagger", StaticFiles(packages=[("fastapi_offline", "static")]))
    app.mount(f"/static/{edition}", ImmutableFiles(directory=STATIC))


def _assets() -> list[Path]:
    return sorted(file for file in STATIC.rglob("*") if file.suffix in (".js", ".css", ".svg"))
