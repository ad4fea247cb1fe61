"""What a worker does beside its jobs: say that it is alive, and clear up after the dead."""

from contextlib import suppress
from pathlib import Path
from time import monotonic
from uuid import uuid4

import structlog

from everlearn.domain.errors import Unavailable
from everlearn.registry import Registry
from everlearn.settings import Settings
from everlearn.storage import Blobs

SWEEP_SECONDS = 300

log = structlog.get_logger(__name__)


class Presence:
    def __init__(
        self,
        registry: Registry,
        blobs: Blobs,
        settings: Settings,
        alive_file: Path | None,
    ) -> None:
        self.interval = min(settings.lease_seconds / 4, 5)
        self._id = uuid4()
        self._registry = registry
        self._blobs = blobs
        self._alive_file = alive_file
        self._queues: tuple[str, ...] = ()
        self._trouble: str | None = None
        self._in_touch = True
        self._beat_at = self._sweep_at = self._reap_at = monotonic()

    def keep_up(self, queues: tuple[str, ...], trouble: str | None = None) -> None:
        """Does only what is due, so call it often."""
        if monotonic() >= self._sweep_at:
            self._blobs.sweep_scratch()
            self._sweep_at = monotonic() + SWEEP_SECONDS
        if monotonic() >= self._beat_at or (queues, trouble) != (self._queues, self._trouble):
            try:
                self._beat(queues, trouble)
                if monotonic() >= self._reap_at and (lapsed := self._registry.leases.reap()):
                    log.warning("put back the jobs of lost workers", jobs=lapsed)
            except Unavailable as error:
                self.lost_touch(error)

    def lost_touch(self, error: Unavailable) -> None:
        if self._in_touch:
            log.warning("waiting for the database", cause=error.problem.message)
        self._in_touch, self._beat_at = False, monotonic()

    def leave(self) -> None:
        with suppress(Unavailable):
            self._registry.workers.leave(self._id)

    def _beat(self, queues: tuple[str, ...], trouble: str | None) -> None:
        self._registry.workers.beat(self._id, queues, trouble)
        if trouble and trouble != self._trouble:
            log.warning("taking no jobs", cause=trouble)
        self._queues, self._trouble, self._beat_at = queues, trouble, monotonic() + self.interval
        if self._alive_file:
            with suppress(OSError):
                self._alive_file.touch()
        if not self._in_touch:
            log.info("the database is back")
            # Nobody could renew a lease meanwhile, so let them before their jobs are taken away.
            self._in_touch, self._reap_at = True, monotonic() + 2 * self.interval
