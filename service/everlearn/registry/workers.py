"""Heartbeats, so that a queued job can say why nothing has picked it up."""

from collections.abc import Collection
from uuid import UUID

from sqlalchemy import Connection, distinct, func, select

from everlearn.domain.jobs import QUEUES
from everlearn.registry.columns import Now
from everlearn.registry.database import Database
from everlearn.registry.tables import workers

_alive = workers.c.alive_until > Now()


class Workers:
    def __init__(self, database: Database, seconds: float) -> None:
        self._database = database
        self._seconds = seconds

    def beat(
        self, worker_id: UUID, queues: Collection[str] = QUEUES, trouble: str | None = None
    ) -> None:
        """Count as alive for `lease_seconds`. `trouble` is a sentence on why it takes no jobs."""
        row = {"id": worker_id, "trouble": trouble, "alive_until": Now() + self._seconds}
        with self._database.write() as connection:
            connection.execute(workers.delete().where((workers.c.id == worker_id) | ~_alive))
            connection.execute(workers.insert().values([{**row, "queue": q} for q in queues]))

    def leave(self, worker_id: UUID) -> None:
        with self._database.write() as connection:
            connection.execute(workers.delete().where(workers.c.id == worker_id))

    def alive(self) -> int:
        with self._database.read() as connection:
            count = select(func.count(distinct(workers.c.id))).where(_alive)
            return connection.execute(count).scalar_one()


def notices(connection: Connection) -> dict[str, str | None]:
    """For each queue, why its jobs will not start; None if they will."""
    why: dict[str, str | None] = {
        queue: f"No worker is alive for the queue {queue!r}. Start one with `everlearn worker`."
        for queue in QUEUES
    }
    for worker in connection.execute(select(workers).where(_alive)):
        if why.get(worker.queue):
            why[worker.queue] = worker.trouble
    return why
