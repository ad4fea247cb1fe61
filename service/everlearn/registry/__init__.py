"""The truth about models, versions and jobs, in SQLite or PostgreSQL.

Every method is one transaction, and raises `Unavailable` when the database is down or full.
"""

from everlearn.registry.database import Database
from everlearn.registry.heads import Head, Heads
from everlearn.registry.jobs import Jobs, Order
from everlearn.registry.keys import Key, Keys, Scope
from everlearn.registry.leases import Claim, HeadMoved, Leases
from everlearn.registry.models import Models
from everlearn.registry.replies import Replies
from everlearn.registry.steps import Steps
from everlearn.registry.versions import Versions
from everlearn.registry.workers import Workers
from everlearn.settings import Settings

__all__ = ["Claim", "Head", "HeadMoved", "Key", "Order", "Registry", "Scope"]


class Registry:
    """Opening it brings the schema up to date. Threads may share it."""

    def __init__(self, settings: Settings) -> None:
        self.database = Database(settings)
        self.models = Models(self.database)
        self.versions = Versions(self.database)
        self.heads = Heads(self.database)
        self.jobs = Jobs(self.database, settings.limits.queued_jobs)
        self.leases = Leases(self.database, settings.lease_seconds, settings.max_attempts)
        self.steps = Steps(self.database)
        self.workers = Workers(self.database, settings.lease_seconds)
        self.keys = Keys(self.database)
        self.replies = Replies(self.database)

    def close(self) -> None:
        self.database.engine.dispose()
