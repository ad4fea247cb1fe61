"""A worker process: a supervisor, and whatever wakes or stops it."""

import os
import signal
import sys
import threading
from collections.abc import Sequence
from pathlib import Path

from everlearn.domain.jobs import QUEUES
from everlearn.logs import configure_logging
from everlearn.settings import Settings
from everlearn_workers.supervisor import Supervisor


def work(settings: Settings, queues: Sequence[str], alive_file: Path | None) -> None:
    """Until SIGTERM or SIGINT."""
    configure_logging(settings.log_level)
    supervisor = Supervisor(settings, queues, alive_file)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: supervisor.stop())
    if settings.broker_url:
        from everlearn_workers.broker import listen

        listen(settings.broker_url, supervisor.wake)
    supervisor.run()


def work_embedded(settings: Settings) -> None:
    """Until standard input closes. As a site's only worker, it takes from every queue."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server, which then lets go
    configure_logging(settings.log_level)
    supervisor = Supervisor(settings, QUEUES)
    signal.signal(signal.SIGTERM, lambda *_: supervisor.stop())

    def follow_the_server() -> None:
        os.read(sys.stdin.fileno(), 1)
        supervisor.stop()

    threading.Thread(target=follow_the_server, daemon=True).start()
    supervisor.run()
