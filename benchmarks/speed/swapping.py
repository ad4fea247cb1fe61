"""What a moving head and a busy worker cost the people who are asking."""

import statistics
import time
from collections.abc import Callable

from benchmarks.speed.timing import Row, alternate, relative
from everlearn.client import Client, RemoteModel
from everlearn.domain.jobs import Job

SAMPLES = 60


def after_swaps(kind: str, model: RemoteModel, ask: Callable[[], float], rounds: int) -> Row:
    head = model.info().head

    def first() -> float:
        if model.info().head == head:
            model.rollback()
        else:
            model.promote(head)
        return ask()

    swapped, warm = alternate(first, ask, rounds=2 * (rounds // 2))
    return relative(f"First answer after a swap, {kind}", swapped, "a warm answer", warm)


def while_training(
    what: str, client: Client, start: Callable[[], Job], ask: Callable[[], float]
) -> Row:
    def p95(until: Callable[[], bool]) -> float:
        latencies: list[float] = []
        while len(latencies) < SAMPLES and not until():
            latencies.append(ask())
            time.sleep(latencies[-1])  # half the time is the job's
        return statistics.quantiles(latencies, n=20)[-1]

    idle, job = p95(lambda: False), start()
    while client.jobs.get(job.id).stage in ("queued", "starting", "reading"):
        time.sleep(0.1)
    busy = p95(lambda: client.jobs.get(job.id).finished)
    return relative(f"p95 while {what} learns", busy, "idle", idle)
