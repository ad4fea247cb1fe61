"""The Celery worker. Its one task wakes the supervisor."""

import socket
import threading
from collections.abc import Callable

from everlearn.operations.wakeups import WAKE, celery_app


def listen(broker_url: str, wake: Callable[[str], None]) -> None:
    """In a thread of its own, so that no state of the broker can hold up jobs or a stop."""
    app = celery_app(broker_url)
    app.set_default()  # where Celery looks a message's task up

    @app.task(name=WAKE, shared=False, lazy=False)
    def wake_up(queue: str) -> None:
        wake(queue)

    worker = app.WorkController(
        hostname=f"everlearn@{socket.gethostname()}",
        pool_cls="solo",
        without_heartbeat=True,
        without_mingle=True,
        without_gossip=True,
    )
    threading.Thread(target=worker.start, name="celery", daemon=True).start()
