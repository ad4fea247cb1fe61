"""Routes that check the key, its scope and the body's size before any of the body is read."""

from collections.abc import Callable
from functools import partial
from typing import Any

import structlog
from fastapi import APIRouter
from fastapi.routing import APIRoute
from starlette import types
from starlette.datastructures import Headers

from everlearn.api.backend import Backend
from everlearn.domain.errors import Forbidden, TooLarge, Unauthorized
from everlearn.domain.limits import MIB
from everlearn.registry import Key, Scope

JSON_BYTES = 16 * MIB


def guarded(needs: Scope, *, tag: str, limit: str | None = None) -> APIRouter:
    """Routes under /v1. `limit` names the field of `Limits` for a body larger than JSON's."""

    class Guarded(APIRoute):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options)
            self.openapi_extra = {"security": [{"key": [needs]}], **(self.openapi_extra or {})}

        async def handle(
            self, scope: types.Scope, receive: types.Receive, send: types.Send
        ) -> None:
            backend: Backend = scope["app"].state.backend
            headers = Headers(scope=scope)
            on, key = await backend.look_up(identify, backend, headers)
            if on:
                _authorise(key, needs, scope["path_params"].get("model"))
            scope["auth"] = key
            limits = backend.settings.limits
            check = partial(limits.check, limit, what="bytes in one request") if limit else _small
            check(int(headers.get("content-length", 0)))
            await super().handle(scope, _counting(receive, check), send)

    return APIRouter(prefix="/v1", tags=[tag], route_class=Guarded)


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


def _small(size: int) -> None:
    if size > JSON_BYTES:
        raise TooLarge(f"This route takes at most {JSON_BYTES:,} bytes. Send several requests.")


def _counting(receive: types.Receive, check: Callable[[int], None]) -> types.Receive:
    """A chunked body does not say its size beforehand."""
    size = 0

    async def counted() -> types.Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        check(size)
        return message

    return counted
