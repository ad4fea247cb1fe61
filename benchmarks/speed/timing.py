"""Clocks, and the rows that they fill."""

import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, ClassVar

ROUNDS = 3


@dataclass(frozen=True)
class Row:
    HEADER: ClassVar[str] = "| Work | everlearn | Beside | Ratio |\n| --- | --- | --- | --- |"
    work: str
    ours: str
    beside: str = ""
    ratio: str = ""

    def __str__(self) -> str:
        return f"| {self.work} | {self.ours} | {self.beside} | {self.ratio} |"


def duration(seconds: float) -> str:
    return f"{1000 * seconds:.1f} ms" if seconds < 1 else f"{seconds:.1f} s"


def faster(work: str, ours: float, peer: str, theirs: float) -> Row:
    return Row(work, duration(ours), f"{peer}: {duration(theirs)}", f"{theirs / ours:.1f}× faster")


def relative(work: str, ours: float, peer: str, theirs: float) -> Row:
    return Row(
        work, duration(ours), f"{peer}: {duration(theirs)}", f"{ours / theirs:.2f}× its time"
    )


def memory(work: str, nbytes: int) -> Row:
    return Row(work, f"{nbytes / 1e9:.2f} GB")


def seconds(work: Callable[..., Any], *arguments: Any, **options: Any) -> float:
    started = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - started


def latency(call: Callable[[Any], Any], inputs: Iterable[Any]) -> float:
    return statistics.median(seconds(call, each) for each in inputs)


def seconds_each(call: Callable[[Any], Any], inputs: Sequence[Any], clients: int) -> float:
    with ThreadPoolExecutor(clients) as pool:
        return seconds(lambda: list(pool.map(call, inputs))) / len(inputs)


def alternate(*contenders: Callable[[], float], rounds: int = ROUNDS) -> list[float]:
    """Each one's median. Taking turns spreads the machine's moods over all of them."""
    turns = [[contender() for contender in contenders] for _ in range(rounds)]
    return [statistics.median(results) for results in zip(*turns, strict=True)]
