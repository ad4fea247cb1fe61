"""Queued work, as its user sees it."""

from datetime import datetime
from typing import Literal, get_args
from uuid import UUID

from everlearn.domain.errors import Problem
from everlearn.domain.record import Record
from everlearn.domain.reports import Report
from everlearn.domain.scores import Verdict

JobState = Literal["queued", "running", "succeeded", "failed", "cancelled"]

# Every worker takes from "any", and from the one that names its device.
Queue = Literal["any", "cpu", "gpu"]
QUEUES: tuple[Queue, ...] = get_args(Queue)


class Job(Record):
    id: UUID
    model: str
    action: str
    task: str | None
    dry_run: bool
    state: JobState
    stage: str
    progress: float  # of the stage, 0 to 1
    attempts: int
    notice: str | None  # such as that no worker is alive
    version: int | None
    promoted: bool | None
    gate: Verdict | None
    report: Report | None  # lists leave it out
    error: Problem | None
    created_at: datetime
    finished_at: datetime | None

    @property
    def finished(self) -> bool:
        return self.state not in ("queued", "running")
