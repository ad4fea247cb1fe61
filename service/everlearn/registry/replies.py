"""The first answer to each Idempotency-Key."""

from collections.abc import Callable

from sqlalchemy import exists, select

from everlearn.domain.errors import BadInput
from everlearn.registry.columns import Now
from everlearn.registry.database import Database
from everlearn.registry.tables import replies


class Replies:
    def __init__(self, database: Database) -> None:
        self._database = database

    def has(self, key: str) -> bool:
        with self._database.read() as connection:
            return bool(connection.scalar(select(exists().where(replies.c.key == key))))

    def once(self, key: str, request: str, change: Callable[[], str]) -> str:
        """Make the change and keep its answer, in one transaction; or repeat the kept answer.

        `request` is a fingerprint. A change that raises keeps nothing, so its key stays free.
        """
        with self._database.write() as connection:
            self._database.serialise(connection, f"reply {key}")
            first = connection.execute(select(replies).where(replies.c.key == key)).first()
            if first is None:
                body = change()
                row = {"key": key, "request": request, "body": body, "created_at": Now()}
                connection.execute(replies.insert().values(row))
                return body
        if first.request != request:
            raise BadInput(
                "This Idempotency-Key came with another request before. Use a new one each time.",
                code="idempotency_key_reused",
            )
        return str(first.body)
