"""The log of a head's moves."""

from uuid import UUID

from sqlalchemy import Connection, func, select

from everlearn.registry.columns import Now
from everlearn.registry.tables import models, moves


def log_move(
    connection: Connection,
    model_id: UUID,
    previous: int | None,
    head: int,
    reason: str,
    by: str | None,
) -> None:
    last = select(func.coalesce(func.max(moves.c.number), 0)).where(moves.c.model_id == model_id)
    connection.execute(
        moves.insert().values(
            model_id=model_id,
            number=last.scalar_subquery() + 1,
            at=Now(),
            previous=previous,
            head=head,
            reason=reason,
            key_name=by,
        )
    )


def move_head(
    connection: Connection, model_id: UUID, previous: int, head: int, reason: str, by: str | None
) -> None:
    """The caller holds the model's lock."""
    connection.execute(models.update().where(models.c.id == model_id).values(head=head))
    log_move(connection, model_id, previous, head, reason, by)
