"""One everlearn service."""

import os
from collections.abc import Iterator, Mapping
from typing import Any, Self

import httpx
from pydantic_core import from_json

from everlearn.client.connection import Connection, given, route
from everlearn.client.jobs import Jobs
from everlearn.client.model import RemoteModel
from everlearn.domain.recipe import BackboneInfo, KindName
from everlearn.domain.versions import Model


class Client:
    """`url` and `api_key` default to EVERLEARN_URL and EVERLEARN_API_KEY. Threads may share one.

    `timeout` is the longest silence within a request, in seconds. `patience` is how long to keep
    trying while the service is away or busy.
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float = 600,
        patience: float = 60,
    ) -> None:
        url = url or os.environ.get("EVERLEARN_URL") or "http://127.0.0.1:8000"
        api_key = api_key or os.environ.get("EVERLEARN_API_KEY")
        self._connection = Connection(url, api_key, timeout, patience)
        self.jobs = Jobs(self._connection)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def create_model(
        self,
        name: str,
        kind: KindName = "classifier",
        *,
        backbone: str | None = None,
        method: str | None = None,
        gate: Mapping[str, Any] | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> RemoteModel:
        body = given(
            name=name, kind=kind, backbone=backbone, method=method, gate=gate, settings=settings
        )
        return self.model(self._connection.call(Model, "POST", route("models"), json=body).name)

    def model(self, name: str) -> RemoteModel:
        """A model that exists already. This sends no request."""
        return RemoteModel(self._connection, name)

    def models(self) -> Iterator[Model]:
        return self._connection.pages(Model, route("models"))

    def site(self) -> dict[str, Any]:
        """The service's release, whether it needs keys, and what this client's key may do."""
        return from_json(self._connection.send("GET", route("site"), httpx.Response.read))

    def backbones(self) -> Iterator[BackboneInfo]:
        return self._connection.pages(BackboneInfo, route("backbones"))

    def methods(self) -> dict[KindName, list[str]]:
        """For each kind, the default first."""
        return from_json(self._connection.send("GET", route("methods"), httpx.Response.read))
