"""Jobs, from the side of those who run them.

A supervisor calls `claim`, then `renew` while the job runs, and `reap` now and then. The job ends
in `commit`, `finish` or `fail`, or goes back to the queue by `release` or `forfeit`. Each of these
raises `Abandoned`, and writes nothing, once the job is cancelled, ended, deleted or another's.
"""

from collections.abc import Collection
from functools import cache
from typing import Any
from uuid import UUID, uuid4

from sqlalchemy import ColumnElement, Connection, Select, and_, exc, exists, func, select

from everlearn.domain.edits import Work
from everlearn.domain.errors import Abandoned, NotFound, Problem
from everlearn.domain.jobs import QUEUES
from everlearn.domain.record import Record
from everlearn.domain.reports import Report
from everlearn.domain.versions import Build
from everlearn.registry.columns import Now
from everlearn.registry.database import Database
from everlearn.registry.history import move_head
from everlearn.registry.jobs import ending
from everlearn.registry.models import lock_model
from everlearn.registry.tables import jobs, models
from everlearn.registry.versions import add_version

_QUEUED_AGAIN = {"state": "queued", "stage": "queued", "progress": 0, "lease_token": None}
RELEASED = {**_QUEUED_AGAIN, "attempts": jobs.c.attempts - 1}


class Claim(Record):
    """A running job, and the right to end it. It can go to a child process as JSON."""

    job_id: UUID
    token: UUID
    model_id: UUID
    model: str
    work: Work
    promote: bool
    key_name: str | None
    attempts: int  # with this one


class HeadMoved(Exception):
    """Nothing was written, and the lease still holds: do the work again on the new head."""


def fence(claim: Claim) -> ColumnElement[bool]:
    """True of the job's row only while this claim may write. A cancelled row keeps its token."""
    return and_(
        jobs.c.id == claim.job_id, jobs.c.lease_token == claim.token, jobs.c.state == "running"
    )


class Leases:
    def __init__(self, database: Database, seconds: float, max_attempts: int) -> None:
        self._database = database
        self._seconds = seconds
        self._max_attempts = max_attempts

    def claim(self, queues: Collection[str] = QUEUES) -> Claim | None:
        """Take the oldest job in these queues whose turn it is. Cheap when there is none."""
        while job_id := self._next(queues):
            try:
                if claim := self._take(job_id):
                    return claim
            except exc.IntegrityError:
                pass  # another worker has just started a job of the same model
        return None

    def renew(self, claim: Claim) -> None:
        """Extend the lease by `lease_seconds` from now."""
        self._update(claim, lease_until=Now() + self._seconds)

    def progress(self, claim: Claim, stage: str, fraction: float) -> None:
        """A durable write, so call it a few times a second at most."""
        self._update(claim, stage=stage, progress=min(max(fraction, 0), 1))

    def commit(self, claim: Claim, parent: int, build: Build, report: Report | None = None) -> int:
        """Add the version and end the job, or raise `HeadMoved`. Its blobs must be durable.

        It becomes the head if the job asked for that and `build.gate` passed. Returns its number.
        """
        promoted = claim.promote and build.gate.passed
        with self._database.write() as connection:
            try:
                head = lock_model(connection, claim.model_id).head
            except NotFound:
                raise Abandoned("The model was deleted.") from None
            self._update(claim, **ending("succeeded", report=report, gate=build.gate))
            if head != parent:
                raise HeadMoved(f"The head moved from version {parent} to {head}.")
            number = add_version(connection, claim.model_id, parent, build)
            this = jobs.update().where(jobs.c.id == claim.job_id)
            connection.execute(this.values(version=number, promoted=promoted))
            if promoted:
                move_head(connection, claim.model_id, head, number, "learned", claim.key_name)
        return number

    def finish(self, claim: Claim, report: Report) -> None:
        """Succeed without a version, as an evaluation or an export does."""
        self._update(claim, **ending("succeeded", report=report))

    def fail(self, claim: Claim, error: Problem, report: Report | None = None) -> None:
        self._update(claim, **ending("failed", error=error, report=report))

    def release(self, claim: Claim) -> None:
        """Put the job back at no cost in attempts, as a worker that is asked to stop does."""
        self._update(claim, **RELEASED)

    def forfeit(self, claim: Claim, cause: str) -> None:
        """Put the job back at the cost of this attempt; after the last, fail it with `cause`."""
        with self._database.write() as connection:
            if not self._put_back(connection, fence(claim), cause):
                raise _abandoned(claim)

    def reap(self) -> int:
        """Forfeit every job whose lease has lapsed, and count them. Cheap when there is none."""
        lapsed = and_(jobs.c.state == "running", jobs.c.lease_until < Now())
        with self._database.read() as connection:
            if not connection.scalar(select(exists().where(lapsed))):
                return 0
        with self._database.write() as connection:
            return self._put_back(connection, lapsed, "its worker died or stopped answering")

    def _next(self, queues: Collection[str]) -> UUID | None:
        with self._database.read() as connection:
            return connection.scalar(_next_in_line(tuple(queues)))

    def _take(self, job_id: UUID) -> Claim | None:
        token = uuid4()
        swap = (
            jobs.update()
            .where(jobs.c.id == job_id, jobs.c.state == "queued")
            .values(
                state="running",
                stage="starting",
                attempts=jobs.c.attempts + 1,
                lease_token=token,
                lease_until=Now() + self._seconds,
            )
            .returning(*jobs.c["model_id", "work", "promote", "key_name", "attempts"])
        )
        with self._database.write() as connection:
            if (row := connection.execute(swap).first()) is None:
                return None
            name = select(models.c.name).where(models.c.id == row.model_id)
            model = connection.execute(name).scalar_one()
        return Claim(**row._mapping, job_id=job_id, token=token, model=model)

    def _update(self, claim: Claim, **columns: object) -> None:
        with self._database.write() as connection:
            if not connection.execute(jobs.update().where(fence(claim)).values(columns)).rowcount:
                raise _abandoned(claim)

    def _put_back(self, connection: Connection, which: ColumnElement[bool], cause: str) -> int:
        error = Problem(
            code="attempts_exhausted",
            message=f"The job was tried {self._max_attempts} times. The last time, "
            f"{cause.rstrip('.')}. Look at the worker's log and free memory, then retry the job.",
        )
        spent = jobs.update().where(which, jobs.c.attempts >= self._max_attempts)
        failed = connection.execute(spent.values(ending("failed", error=error)))
        others = jobs.update().where(which, jobs.c.attempts < self._max_attempts)
        return failed.rowcount + connection.execute(others.values(_QUEUED_AGAIN)).rowcount


@cache  # idle workers ask many times a second
def _next_in_line(queues: tuple[str, ...]) -> Select[Any]:
    running = select(jobs.c.model_id).where(jobs.c.state == "running").correlate(None)
    first_of_each_model = (
        select(func.min(jobs.c.arrival))
        .where(jobs.c.state == "queued", jobs.c.model_id.not_in(running))
        .group_by(jobs.c.model_id)
        .correlate(None)
    )
    due = and_(jobs.c.arrival.in_(first_of_each_model), jobs.c.queue.in_(queues))
    return select(jobs.c.id).where(due).order_by(jobs.c.arrival).limit(1)


def _abandoned(claim: Claim) -> Abandoned:
    return Abandoned(f"Job {claim.job_id} has ended, or its lease has gone to another worker.")
