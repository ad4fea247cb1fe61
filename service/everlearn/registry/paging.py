"""Pages that stay put while rows are added: a cursor is the last row's sort key."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Connection, Row, Select

from everlearn.domain.record import Page

Item = TypeVar("Item")


def page_of(
    connection: Connection,
    query: Select[Any],
    convert: Callable[[Sequence[Row[Any]]], list[Item]],
    *,
    by: ColumnElement[Any],
    limit: int,
    cursor: int | str | None,
    descending: bool = True,
) -> Page[Item]:
    if cursor is not None:
        query = query.where(by < cursor if descending else by > cursor)
    query = query.add_columns(by.label("sort_key")).order_by(by.desc() if descending else by)
    rows = connection.execute(query.limit(limit + 1)).all()
    following = str(rows[limit - 1].sort_key) if len(rows) > limit else None
    return Page(items=convert(rows[:limit]), next=following)
