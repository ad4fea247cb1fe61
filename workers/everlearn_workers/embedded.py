"""The worker that `everlearn serve` keeps beside itself when there is no broker."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from subprocess import Popen

import structlog

from everlearn.settings import Settings

RESTART_SECONDS = 1

log = structlog.get_logger(__name__)


@contextmanager
def embedded_worker(settings: Settings) -> Iterator[None]:
    """The worker stops when its standard input closes: on leaving, or when we are killed."""
    lifeline, held = os.pipe()
    leaving = threading.Event()
    command = [sys.executable, "-P", "-m", "everlearn_workers"]
    environment = os.environ | {"EVERLEARN_DATA_DIR": str(settings.data_dir)}

    def keep_running() -> None:
        while not leaving.is_set():
            status = Popen(command, stdin=lifeline, env=environment).wait()
            if not leaving.wait(RESTART_SECONDS):
                log.error("the worker ended; starting another", status=status)

    keeper = threading.Thread(target=keep_running, name="worker", daemon=True)
    keeper.start()
    try:
        yield
    finally:
        leaving.set()
        os.close(held)
        keeper.join()
        os.close(lifeline)
