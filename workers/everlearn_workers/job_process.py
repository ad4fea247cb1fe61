"""The supervisor's handle on its child."""

import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import Pipe

from everlearn.registry import Claim
from everlearn.settings import Settings
from everlearn_workers.messages import Broken, Ending, PutDown, Ready


class JobProcess:
    """`on_news` is called, from another thread, whenever one of the public attributes is set."""

    def __init__(self, settings: Settings, on_news: Callable[[], None]) -> None:
        self.ready: Ready | None = None
        self.ending: Ending | None = None  # of the latest job
        self.death: str | None = None  # its cause
        self._on_news = on_news
        self._pipe, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "everlearn_workers.child", str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
            )
        self._send(settings)
        self._listener = threading.Thread(target=self._listen, name="child", daemon=True)
        self._listener.start()

    def run(self, claim: Claim) -> None:
        self.ending = None
        self._send(claim)

    def put_down(self) -> None:
        self._send(PutDown())

    def kill(self) -> None:
        self._process.kill()
        self.death = _describe(self._process.wait())

    def _send(self, message: object) -> None:
        with suppress(OSError):  # the listener reports the death
            self._pipe.send(message)

    def _listen(self) -> None:
        cause = None
        with suppress(EOFError, OSError):
            while True:
                match self._pipe.recv():
                    case Ready() as ready:
                        self.ready = ready
                    case Ending() as ending:
                        self.ending = ending
                    case Broken() as broken:
                        cause = broken.cause
                self._on_news()
        status = self._process.wait()
        self.death = cause or _describe(status)
        self._on_news()


def _describe(status: int) -> str:
    if status == -signal.SIGKILL:
        return "its process was killed (SIGKILL), most often for lack of memory"
    if status < 0:
        return f"its process died of signal {-status} ({signal.strsignal(-status)})"
    return f"its process ended with status {status}"
