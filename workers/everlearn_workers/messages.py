"""What a supervisor and its child say to each other, besides the settings and each claim."""

from dataclasses import dataclass
from typing import Literal


class PutDown:
    """Write a checkpoint and stop."""


@dataclass(frozen=True)
class Ready:
    gpu: bool


@dataclass(frozen=True)
class Broken:
    """The child cannot start."""

    cause: str


@dataclass(frozen=True)
class Ending:
    """Only a job that is `done` or `abandoned` needs nothing more from the supervisor."""

    how: Literal["done", "abandoned", "interrupted", "outage", "crashed"]
    cause: str = ""
