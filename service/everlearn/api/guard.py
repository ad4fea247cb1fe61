"""Routes that check the key, its scope and the body's size before any of the body is read."""

from typing import Any, Literal

import structlog
from fastapi import APIRouter
from fastapi.routing import APIRoute
from starlette import types
from starlette.datastructures import Headers

from everlearn.api.backend import Backend
from everlearn.domain.errors import BadInput, Forbidden, Overloaded, TooLarge, Unauthorized
from everlearn.domain.limits import MIB, Limits
from everlearn.registry import Key, Scope

BodyLimit = Literal["upload_bytes", "prediction_bytes"]
JSON_BYTES = 16 * MIB


def guarded(needs: Scope, *, tag: str, limit: BodyLimit | None = None) -> APIRouter:
    """Routes under /v1. `limit` names the field of `Limits` for a body larger than JSON's."""
    route = type("Guarded", (GuardedRoute,), {"needs": needs, "limit": limit})
    return APIRouter(prefix="/v1", tags=[tag], route_class=route)


class GuardedRoute(APIRoute):
    needs: Scope
    limit: BodyLimit | None

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.openapi_extra = {"security": [{"key": [self.needs]}], **(self.openapi_extra or {})}

    async def handle(self, scope: types.Scope, receive: types.Receive, send: types.Send) -> None:
        backend: Backend = scope["app"].state.backend
        headers = Headers(scope=scope)
        on, key = await backend.look_up(identify, backend, headers)
        if on:
            _authorise(key, self.needs, scope["path_params"].get("model"))
        scope["auth"] = key
        if scope["method"] not in (self.methods or ()):
            await super().handle(scope, receive, send)  # HEAD, or a 405
            return
        # Ignoring `?version=3` or `?dry_run=true` would do something else than was meant.
        if scope["query_string"] and scope["method"] != "GET" and not self.dependant.query_params:
            raise BadInput("This route takes no query string. /docs shows what its body takes.")
        limits = backend.settings.limits
        self._check_size(int(headers.get("content-length", 0)), limits)
        size = held = 0

        async def counted() -> types.Message:  # a chunked body does not say its size beforehand
            nonlocal size, held
            message = await receive()
            arrived = len(message.get("body", b""))
            size += arrived
            self._check_size(size, limits)
            if self.limit != "upload_bytes":  # those go to disk
                held += arrived
                backend.held_bytes += arrived
                if backend.held_bytes > 2 * max(limits.prediction_bytes, JSON_BYTES):
                    raise Overloaded("Too many large requests are under way. Try again shortly.")
            return message

        try:
            await super().handle(scope, counted, send)
        finally:
            backend.held_bytes -= held

    def _check_size(self, size: int, limits: Limits) -> None:
        if self.limit:
            limits.check(self.limit, size, "bytes in one request")
        elif size > JSON_BYTES:
            raise TooLarge(f"This route takes at most {JSON_BYTES:,} bytes. Send several requests.")
        elif size > len("{}") and not self.body_field:
            raise BadInput("This route takes no body. /docs shows what its query string takes.")


def identify(backend: Backend, headers: Headers) -> tuple[bool, Key | None]:
    """Whether keys are on, and the request's key if it is a valid one."""
    scheme, _, secret = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer" and (key := backend.registry.keys.find(secret.strip())):
        return True, key
    # Off loopback they are always on, so revoking the last key never opens the site.
    return not backend.settings.on_loopback or backend.registry.keys.exist(), None


def check_model(key: Key | None, model: str | None) -> None:
    """None stands for something that is no one model's."""
    if key and key.model not in (None, model):
        raise Forbidden(f"The key {key.name!r} is only for the model {key.model!r}. Use another.")


def _authorise(key: Key | None, needs: Scope, model: str | None) -> None:
    if key is None:
        raise Unauthorized(
            "This needs a valid API key, as `Authorization: Bearer <key>`. "
            "`everlearn keys create` makes one."
        )
    structlog.contextvars.bind_contextvars(key=key.name)
    if not key.allows(needs):
        raise Forbidden(f"The key {key.name!r} lacks the scope {needs!r}. Use a key that has it.")
    if model is not None:
        check_model(key, model)
