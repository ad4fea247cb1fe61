"""Claims jobs one at a time, has a child process run them, and holds their leases meanwhile.

Nothing here decides what is stored: the registry refuses whatever comes from a lost lease.
"""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from time import monotonic

import structlog

from everlearn.domain.errors import Abandoned, Unavailable
from everlearn.domain.limits import MIB
from everlearn.registry import Claim, Registry
from everlearn.settings import Settings
from everlearn.storage import open_blobs
from everlearn_workers.job_process import JobProcess
from everlearn_workers.messages import Ending
from everlearn_workers.presence import Presence

POLL_SECONDS = 0.04
POLL_SECONDS_WITH_BROKER = 2
CHECKPOINT_SECONDS = 60  # what a job is given when the worker stops
ABANDON_SECONDS = 3  # what a cancelled job is given to notice, which keeps its process warm
LONGEST_PAUSE_SECONDS = 30

log = structlog.get_logger(__name__)


class Supervisor:
    def __init__(
        self, settings: Settings, queues: Sequence[str] = (), alive_file: Path | None = None
    ) -> None:
        """With no `queues`, it takes from `any` and from the one that names its device."""
        self._settings = settings
        self._chosen_queues = tuple(queues)
        self._registry = Registry(settings)
        self._blobs = open_blobs(settings)
        self._presence = Presence(self._registry, self._blobs, settings, alive_file)
        self._tick = min(1, settings.lease_seconds / 4)
        self._poll = POLL_SECONDS_WITH_BROKER if settings.broker_url else POLL_SECONDS
        self._nudges: SimpleQueue[None] = SimpleQueue()  # unlike an Event, safe in a signal handler
        self._stopping = False
        self._pause = 0.0
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._child = JobProcess(settings, self._nudge)
        self._used_at: float | None = None  # when this child last ended a job

    def run(self) -> None:
        log.info("worker started")
        try:
            while not self._stopping:
                try:
                    self._take_a_turn()
                except Unavailable as error:
                    self._presence.lost_touch(error)
                    self._sleep(self._tick)
        finally:
            self._child.kill()
            self._presence.leave()
        log.info("worker stopped")

    def wake(self, queue: str) -> None:
        if queue in self._queues:
            self._nudge()

    def stop(self) -> None:
        """A running job writes a checkpoint and goes back to the queue."""
        self._stopping = True
        self._nudge()

    @property
    def _queues(self) -> tuple[str, ...]:
        if self._chosen_queues or not (ready := self._child.ready):
            return self._chosen_queues or ("any",)
        return ("any", "gpu" if ready.gpu else "cpu")

    def _take_a_turn(self) -> None:
        if self._child.death and not self._child.ready:
            self._back_off(f"The worker cannot start jobs: {self._child.death}")
        if self._child.death or self._is_long_idle():
            self._replace_child()
        trouble = self._lack_of_disk()
        self._presence.keep_up(self._queues, trouble)
        claim = None
        if self._child.ready and not (trouble or self._stopping):
            claim = self._registry.leases.claim(self._queues)
        if claim:
            self._see_through(claim)
        else:
            self._sleep(min(self._poll, self._presence.interval))

    def _see_through(self, claim: Claim) -> None:
        with structlog.contextvars.bound_contextvars(job_id=claim.job_id, model=claim.model):
            log.info("job started", action=claim.work.action, attempt=claim.attempts)
            started = monotonic()
            self._child.run(claim)
            ending = self._watch(claim)
            self._used_at = monotonic()
            seconds = round(self._used_at - started, 3)
            log.info("job left", how=ending.how, cause=ending.cause or None, seconds=seconds)
            self._settle(claim, ending)
        if ending.how == "outage":
            self._back_off(f"The worker waits before it tries again. {ending.cause}")
        else:
            self._pause = 0
        if ending.how == "crashed":
            self._replace_child()

    def _watch(self, claim: Claim) -> Ending:
        """Renew the lease until the child is done with the job, or has had its time."""
        deadline, overdue = float("inf"), None
        renewed_at = monotonic()
        while not (self._child.ending or self._child.death):
            if self._stopping and not overdue:
                self._child.put_down()
                deadline, overdue = monotonic() + CHECKPOINT_SECONDS, Ending("interrupted")
            if monotonic() >= renewed_at + self._tick:
                renewed_at = monotonic()
                if not self._renew(claim):
                    deadline = min(deadline, monotonic() + ABANDON_SECONDS)
                    overdue = Ending("abandoned")
            if overdue and monotonic() > deadline:
                self._child.kill()
                return overdue
            self._sleep(renewed_at + self._tick - monotonic())
        return self._child.ending or Ending("crashed", self._child.death or "")

    def _renew(self, claim: Claim) -> bool:
        try:
            self._registry.leases.renew(claim)
        except Abandoned:
            return False
        except Unavailable as error:
            self._presence.lost_touch(error)
        self._presence.keep_up(self._queues)
        return True

    def _settle(self, claim: Claim, ending: Ending) -> None:
        """Put an unfinished job back, as soon as the database lets us."""
        while ending.how not in ("done", "abandoned"):
            try:
                with suppress(Abandoned):
                    if ending.how == "crashed":
                        self._registry.leases.forfeit(claim, ending.cause)
                    else:
                        self._registry.leases.release(claim)
                return
            except Unavailable as error:
                self._presence.lost_touch(error)
                if self._stopping:
                    return  # the lease will lapse
                self._sleep(self._tick)

    def _back_off(self, trouble: str) -> None:
        self._pause = min(2 * self._pause or self._tick, LONGEST_PAUSE_SECONDS)
        until = monotonic() + self._pause
        while not self._stopping and monotonic() < until:
            self._presence.keep_up(self._queues, trouble)
            self._sleep(min(self._tick, until - monotonic()))

    def _replace_child(self) -> None:
        self._child.kill()
        self._blobs.sweep_scratch()
        if not self._stopping:
            self._child = JobProcess(self._settings, self._nudge)
            self._used_at = None

    def _is_long_idle(self) -> bool:
        used_at = self._used_at
        return used_at is not None and monotonic() - used_at > self._settings.idle_seconds

    def _lack_of_disk(self) -> str | None:
        reserve = self._settings.disk_reserve_bytes
        if (
            min(self._blobs.free_bytes(), shutil.disk_usage(self._settings.data_dir).free)
            >= reserve
        ):
            return None
        return (
            f"The worker's disk has less than the reserve of {reserve // MIB} MiB free. "
            "The job starts once there is room; `everlearn prune` may make some."
        )

    def _nudge(self) -> None:
        self._nudges.put(None)

    def _sleep(self, seconds: float) -> None:
        with suppress(Empty):
            self._nudges.get(timeout=max(seconds, 0))
            while True:
                self._nudges.get_nowait()
