"""What a long call tells its caller while it runs."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    stage: str
    fraction: float  # of the stage, 0 to 1
    notice: str | None = None  # such as that no worker is alive


OnProgress = Callable[[Progress], object]
