"""The base of every value that is stored or sent."""

import hashlib
from typing import Generic, Self, TypeVar

from pydantic import BaseModel, ConfigDict
from pydantic_core import to_json

Item = TypeVar("Item")


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    def replace(self, **changes: object) -> Self:
        return self.model_copy(update=changes)


class Page(Record, Generic[Item]):
    items: list[Item]
    next: str | None = None  # pass as `cursor` for the following page


def fingerprint(*parts: object) -> str:
    """A stable hash of JSON-like values and records."""
    return hashlib.sha256(to_json(parts)).hexdigest()
