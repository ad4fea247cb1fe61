"""Queries for backups and pruning."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from uuid import UUID

from sqlalchemy import (
    ColumnElement,
    Connection,
    Table,
    TableClause,
    TypeDecorator,
    column,
    exists,
    func,
    or_,
    select,
    table,
    true,
    type_coerce,
)

from everlearn.domain.edits import AddExpert, Evaluate, Export, Teach
from everlearn.domain.errors import Conflict, NotFound
from everlearn.domain.reports import Report
from everlearn.registry.columns import Json, Now
from everlearn.registry.database import Database
from everlearn.registry.jobs import UNFINISHED
from everlearn.registry.leases import RELEASED
from everlearn.registry.models import lock_model
from everlearn.registry.tables import (
    aliases,
    checkpoints,
    jobs,
    metadata,
    models,
    moves,
    replies,
    steps,
    versions,
    workers,
)

DAY = 24 * 3600
RETRY_SECONDS = 7 * DAY  # how long any finished job keeps its upload
REPLY_SECONDS = DAY
_ROWS_AT_ONCE = 100

_unfinished = jobs.c.state.in_(UNFINISHED)
_lasting = [each for each in metadata.sorted_tables if each is not workers]


@dataclass
class _Weights:
    weights: str


@dataclass
class _Lesson:
    examples: str | None
    expert: _Weights | None


@dataclass
class _State:
    blobs: dict[str, str]


@dataclass
class _Build:
    """The parts of a `Build` that name blobs. Each is required, so a rename fails loudly."""

    plan: list[_Lesson]
    steps: list[str]
    state: _State
    outcomes: dict[str, str]


# Every version repeats its whole plan, so making records of them all would take seconds.
_build = type_coerce(versions.c.build, Json(_Build)).label("build")


@dataclass
class References:
    """The blobs that rows name."""

    blobs: set[str] = field(default_factory=set)
    example_lists: set[str] = field(default_factory=set)  # those of `blobs` that name more

    def add_build(self, build: _Build) -> None:
        lists = {lesson.examples for lesson in build.plan if lesson.examples}
        experts = (lesson.expert.weights for lesson in build.plan if lesson.expert)
        self.example_lists |= lists
        self.blobs.update(lists, experts, build.state.blobs.values())
        self.blobs.update(build.outcomes.values())

    def add_report(self, report: Report) -> None:
        if report.data:
            self.blobs.update(sample.media for sample in report.data.samples)
        if report.evaluation:
            self.blobs.update(outcome.media for outcome in report.evaluation.predictions)
        if report.file:
            self.blobs.add(report.file.blob)


class Upkeep:
    def __init__(self, database: Database) -> None:
        self._database = database

    def model_names(self) -> dict[UUID, str]:
        with self._database.read() as connection:
            rows = connection.execute(select(models.c.id, models.c.name).order_by(models.c.name))
            return {row.id: row.name for row in rows}

    def references(self, model_id: UUID | None = None) -> References:
        """Of the whole site or of one model, at one instant."""
        found = References()
        live, step_keys = set(), set()
        with self._snapshot() as connection:
            query = select(versions.c.model_id, versions.c.number, _build)
            for row in connection.execute(query.where(~versions.c.pruned, _of(versions, model_id))):
                found.add_build(row.build)
                live.add((row.model_id, row.number))
                step_keys.update(row.build.steps)

            recent = or_(_unfinished, jobs.c.finished_at > Now() - RETRY_SECONDS).label("recent")
            query = select(*jobs.c["id", "model_id", "version", "work", "report"], recent)
            job_ids = set()
            for job in connection.execute(query.where(_of(jobs, model_id))):
                version = job.work.version if isinstance(job.work, Export) else job.version
                if job.recent or (job.model_id, version) in live:
                    job_ids.add(job.id)
                    if isinstance(job.work, Teach | AddExpert | Evaluate):
                        found.blobs.add(job.work.upload)
                    found.add_report(job.report or Report())

            for artifacts in (steps, checkpoints):
                for row in connection.execute(select(artifacts)):
                    if model_id is None or row.key in step_keys or row.job_id in job_ids:
                        found.blobs.update(row.artifact.blobs.values())
        return found

    def oldest_unfinished_job(self) -> datetime | None:
        """When it was accepted."""
        with self._database.read() as connection:
            return connection.scalar(select(func.min(jobs.c.created_at)).where(_unfinished))

    def prune_versions(self, model_id: UUID, keep: int) -> list[int]:
        """Mark all as pruned but the newest `keep` and those in use. Returns their numbers."""
        with suppress(NotFound), self._database.write() as connection:
            head = lock_model(connection, model_id).head
            whole = (versions.c.model_id == model_id) & ~versions.c.pruned
            numbers = connection.scalars(select(versions.c.number).where(whole)).all()
            older = sorted(numbers, reverse=True)[keep:]
            doomed = sorted(set(older) - _versions_in_use(connection, model_id, head))
            mark = versions.update().where(whole, versions.c.number.in_(doomed))
            connection.execute(mark.values(pruned=True))
            return doomed
        return []

    def forget_leftovers(self, unused_since: datetime) -> None:
        """Drop old replies, and the steps and checkpoints that no version or job has used since."""
        with self._snapshot() as connection:
            builds = connection.scalars(select(_build).where(~versions.c.pruned))
            needed = {key for build in builds for key in build.steps}
            spare = set(connection.scalars(select(steps.c.key))) - needed
        with self._database.write() as connection:
            # A job that has taken a step meanwhile has also renewed its `used_at`.
            unused = steps.delete().where(steps.c.used_at < unused_since)
            for key in spare:
                connection.execute(unused.where(steps.c.key == key))
            connection.execute(checkpoints.delete().where(checkpoints.c.used_at < unused_since))
            connection.execute(replies.delete().where(replies.c.created_at < Now() - REPLY_SECONDS))

    def check_empty(self) -> None:
        with self._database.read() as connection:
            if any(connection.scalar(select(exists().select_from(each))) for each in _lasting):
                raise Conflict(
                    "There is a site here already, and nothing is overwritten. "
                    "Choose a new data folder or an empty database.",
                    code="site_exists",
                )

    def copy_into(self, target: "Upkeep") -> None:
        """Every row as it is at one instant, or none. In the copy, running jobs are queued."""
        with self._snapshot() as source, target._database.write() as copy:
            target.check_empty()
            _allow_pauses(copy)
            for stored in map(_unparsed, _lasting):
                for rows in source.execute(select(stored)).mappings().partitions(_ROWS_AT_ONCE):
                    copy.execute(stored.insert(), [dict(row) for row in rows])
            running = jobs.update().where(jobs.c.state == "running")
            copy.execute(running.values(RELEASED))

    @contextmanager
    def _snapshot(self) -> Iterator[Connection]:
        """Reads that see one instant, come in portions, and hold up no writer."""
        with self._database.read() as connection:
            if self._database.is_sqlite:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
                _allow_pauses(connection)
            try:
                yield connection.execution_options(yield_per=_ROWS_AT_ONCE)
            finally:
                connection.rollback()


def _versions_in_use(connection: Connection, model_id: UUID, head: int) -> set[int]:
    parent = select(versions.c.parent).where(_of(versions, model_id), versions.c.number == head)
    aliased = select(aliases.c.version).where(_of(aliases, model_id))
    waiting = _unfinished & _of(jobs, model_id)
    works = connection.scalars(select(jobs.c.work).where(waiting))
    read = [work.version for work in works if isinstance(work, Evaluate | Export)]
    # A running job may have started from any version that was the head since it was accepted.
    accepted = select(func.min(jobs.c.created_at)).where(waiting, jobs.c.state == "running")
    former_heads = select(moves.c.previous).where(
        _of(moves, model_id), moves.c.at >= accepted.scalar_subquery()
    )
    named = (n for query in (parent, aliased, former_heads) for n in connection.scalars(query))
    return {0, head, *read, *named}  # version 0 has no weights to drop


def _of(rows: Table, model_id: UUID | None) -> ColumnElement[bool]:
    return true() if model_id is None else rows.c.model_id == model_id


def _allow_pauses(connection: Connection) -> None:
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")


def _unparsed(typed: Table) -> TableClause:
    """The table with its JSON as text and its times as numbers, so that a copy is exact."""
    columns = (
        column(c.name, c.type.impl_instance if isinstance(c.type, TypeDecorator) else c.type)
        for c in typed.c
    )
    return table(typed.name, *columns)
