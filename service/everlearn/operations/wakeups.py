"""Tell workers through Celery that there is work. The jobs themselves are only ever in SQL.

Workers also look for themselves every few seconds, so a lost wake-up costs a moment, and a
repeated one a query.
"""

import threading
from typing import TYPE_CHECKING

import structlog

from everlearn.settings import Settings

if TYPE_CHECKING:
    from celery import Celery

WAKE = "everlearn.wake"

log = structlog.get_logger(__name__)


class Wakeups:
    def __init__(self, settings: Settings) -> None:
        self._due: set[str] = set()
        self._changed = threading.Condition()
        if settings.broker_url:
            app = celery_app(settings.broker_url)
            threading.Thread(target=self._publish, args=(app,), name="wakeups", daemon=True).start()

    def send(self, queue: str) -> None:
        """Returns at once, whatever state the broker is in."""
        with self._changed:
            self._due.add(queue)
            self._changed.notify()

    def _publish(self, app: "Celery") -> None:
        exchange = app.amqp.queues[WAKE].exchange
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._due)
                queue = self._due.pop()
            try:
                app.send_task(WAKE, [queue], declare=[exchange], retry=False)
            except Exception as error:
                log.warning("wake-up not sent", queue=queue, error=str(error))


def celery_app(broker_url: str) -> "Celery":
    from celery import Celery
    from kombu.common import Broadcast

    app = Celery("everlearn", broker=broker_url, set_as_current=False)
    app.conf.update(
        # Every worker hears each wake-up, so a busy one cannot take it from an idle one.
        task_queues=[Broadcast(WAKE)],
        task_default_queue=WAKE,
        task_ignore_result=True,
        worker_enable_remote_control=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        # Without these, publishing to a frozen Redis never returns.
        broker_transport_options={
            "socket_timeout": 5,
            "socket_connect_timeout": 5,
            "socket_keepalive": True,
            "max_retries": 0,
        },
    )
    return app
