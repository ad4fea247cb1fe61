"""One request, with who sent it and what it may use."""

from collections.abc import Callable
from typing import Annotated
from uuid import UUID

from anyio import to_thread
from fastapi import Depends, Header, Request, Response

from everlearn.api.backend import Backend
from everlearn.domain.errors import Unavailable
from everlearn.domain.record import Record, fingerprint
from everlearn.domain.versions import Build
from everlearn.registry import Key


class Call:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.backend: Backend = request.app.state.backend
        self.registry = self.backend.registry
        self.limits = self.backend.settings.limits
        self.key: Key | None = request.scope.get("auth")
        self.key_name = self.key.name if self.key else None
        self.only_model = self.key.model if self.key else None

    def model_id(self) -> UUID:
        """Of the model that the path names."""
        return self.registry.models.id_of(self.request.path_params["model"])

    def build(self, version: int | str, *, weights: bool = False) -> Build:
        return self.registry.versions.build(self.model_id(), version, weights=weights)


class ChangingCall(Call):
    """With an Idempotency-Key, the same request gets its first answer again."""

    def __init__(self, request: Request, idempotency_key: str | None) -> None:
        super().__init__(request)
        # Two callers may well choose the same key.
        self._key = idempotency_key and fingerprint(self.key and self.key.id, idempotency_key)

    async def is_repeat(self) -> bool:
        """Ask before checks and slow preparation: what the first call did may fail those checks."""
        return bool(self._key and await self.backend.look_up(self.registry.replies.has, self._key))

    async def repeat(self, upload: str | None = None) -> Response:
        return await self.change(_forgotten, upload)

    async def change(
        self, make: Callable[[], Record | None], upload: str | None = None
    ) -> Response:
        """Run `make` in one transaction with the record of its answer. `upload` is a digest."""

        def answer() -> str:
            result = make()
            return result.model_dump_json() if result else ""

        if self._key:
            request = await self._fingerprint(upload)
            body = await to_thread.run_sync(self.registry.replies.once, self._key, request, answer)
        else:
            body = await to_thread.run_sync(answer)
        status = self.request.scope["route"].status_code or 200
        return Response(body, status, media_type="application/json" if body else None)

    async def _fingerprint(self, upload: str | None) -> str:
        request = self.request
        content = upload or (await request.body()).decode("latin-1")
        query = sorted(request.query_params.multi_items(), key=lambda pair: pair[0])
        return fingerprint(request.method, request.scope["path"], query, content)


def _forgotten() -> None:
    raise Unavailable("The first answer to this Idempotency-Key has just expired. Send it again.")


async def _call(request: Request) -> Call:
    return Call(request)


async def _changing_call(
    request: Request,
    idempotency_key: Annotated[
        str | None,
        Header(max_length=255, description="Send it again with a retry, to act only once."),
    ] = None,
) -> ChangingCall:
    return ChangingCall(request, idempotency_key)


Reading = Annotated[Call, Depends(_call)]
Changing = Annotated[ChangingCall, Depends(_changing_call)]
