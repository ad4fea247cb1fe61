"""API keys. A secret is 256 random bits, so one fast hash keeps it safe."""

import hashlib
import secrets
from collections.abc import Collection
from datetime import datetime
from typing import Literal, get_args
from uuid import UUID, uuid4

from sqlalchemy import bindparam, exists, or_, select

from everlearn.domain.errors import BadInput, Conflict, NotFound
from everlearn.domain.record import Record
from everlearn.registry.columns import Now
from everlearn.registry.database import Database
from everlearn.registry.models import Models
from everlearn.registry.tables import keys, models

Scope = Literal["predict", "teach", "admin"]
SCOPES: tuple[Scope, ...] = get_args(Scope)  # each includes those before it

_any_key = select(keys.c.id).limit(1)
_by_secret = select(keys).where(
    keys.c.secret_hash == bindparam("hash"),
    or_(keys.c.model_id.is_(None), exists().where(models.c.id == keys.c.model_id)),
)


class Key(Record):
    id: UUID
    name: str
    scopes: tuple[Scope, ...]
    model: str | None  # the only one that it may use
    created_at: datetime

    def allows(self, scope: Scope) -> bool:
        return max(map(SCOPES.index, self.scopes)) >= SCOPES.index(scope)


class Keys:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create(self, name: str, scopes: Collection[str], model: str | None = None) -> str:
        """Returns the secret, which is not stored. A key for one model dies with that model."""
        if not scopes or not set(scopes) <= set(SCOPES):
            raise BadInput(f"A key's scopes are among {', '.join(SCOPES)}; got {list(scopes)}.")
        if not (name.isprintable() and 0 < len(name) <= 64):
            raise BadInput(f"A key's name is 1 to 64 printable characters; got {name!r}.")
        secret = f"evl_{secrets.token_urlsafe(32)}"
        with self._database.write() as connection:
            insert = self._database.insert(keys).values(
                id=uuid4(),
                name=name,
                secret_hash=_hash(secret),
                scopes=tuple(scope for scope in SCOPES if scope in scopes),
                model=model,
                model_id=None if model is None else Models(self._database).id_of(model),
                created_at=Now(),
            )
            if not connection.scalar(insert.on_conflict_do_nothing().returning(keys.c.id)):
                raise Conflict(f"There is already a key named {name!r}. Choose another name.")
        return secret

    def all(self) -> list[Key]:
        with self._database.read() as connection:
            rows = connection.execute(select(keys).order_by(keys.c.name))
            return [Key(**row._mapping) for row in rows]

    def revoke(self, name: str) -> None:
        with self._database.write() as connection:
            if not connection.execute(keys.delete().where(keys.c.name == name)).rowcount:
                raise NotFound(f"There is no key named {name!r}. `everlearn keys list` names them.")

    def exist(self) -> bool:
        with self._database.read() as connection:
            return connection.scalar(_any_key) is not None

    def find(self, secret: str) -> Key | None:
        with self._database.read() as connection:
            row = connection.execute(_by_secret, {"hash": _hash(secret)}).first()
        return Key(**row._mapping) if row else None


def _hash(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
