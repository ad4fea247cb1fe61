"""The process in which jobs run, one after another. Only this one loads torch."""

import faulthandler
import importlib
import os
import signal
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from queue import SimpleQueue

import structlog

from everlearn.domain.errors import Abandoned, EverlearnError, Interrupted, Unavailable
from everlearn.logs import configure_logging
from everlearn.registry import Claim, Registry
from everlearn.settings import Settings
from everlearn.storage import Blobs, disk_errors, open_blobs
from everlearn_workers.gpus import own_device
from everlearn_workers.messages import Broken, Ending, PutDown, Ready

# Seconds of imports, torch and transformers among them, that the first job should not wait for.
_PRELOADED = ("everlearn.learning", "everlearn.kinds.classifier", "everlearn.kinds.vqa")

log = structlog.get_logger(__name__)


def main(supervisor: Connection) -> None:
    # A signal to the whole group is for the supervisor, which gives the job time to checkpoint.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    faulthandler.enable()
    settings: Settings = supervisor.recv()
    configure_logging(settings.log_level)
    _give_way(settings.job_niceness)
    claims: SimpleQueue[Claim] = SimpleQueue()
    stop = threading.Event()
    threading.Thread(target=_listen, args=(supervisor, claims, stop), daemon=True).start()
    try:
        registry, blobs = Registry(settings), open_blobs(settings)
        with own_device(settings) as device:
            settings = settings.model_copy(update={"device": device})
            for module in _PRELOADED:
                importlib.import_module(module)
            log.info("ready for jobs", device=device)
            supervisor.send(Ready(gpu=device.startswith("cuda")))
            while True:
                supervisor.send(_run(claims.get(), registry, blobs, settings, stop))
    except EverlearnError as error:
        supervisor.send(Broken(error.problem.message))


def _run(
    claim: Claim, registry: Registry, blobs: Blobs, settings: Settings, stop: threading.Event
) -> Ending:
    from everlearn.learning import run_job

    with structlog.contextvars.bound_contextvars(job_id=claim.job_id, model=claim.model):
        try:
            with disk_errors():
                run_job(claim, registry, blobs, settings, stop)
        except Abandoned:
            return Ending("abandoned")
        except Interrupted:
            return Ending("interrupted")
        except Unavailable as error:
            log.warning("job met an outage", cause=str(error.__cause__))
            return Ending("outage", error.problem.message)
        except Exception as error:
            log.exception("job crashed")
            return Ending("crashed", f"it raised {type(error).__name__}: {error}")
    return Ending("done")


def _listen(supervisor: Connection, claims: SimpleQueue[Claim], stop: threading.Event) -> None:
    with suppress(EOFError, OSError):
        while True:
            message = supervisor.recv()
            if isinstance(message, PutDown):
                stop.set()
            else:
                claims.put(message)
    os._exit(1)  # the supervisor is gone, so nobody renews the lease


def _give_way(niceness: int) -> None:
    """When the processor or the memory runs short, predictions come first."""
    os.nice(niceness)
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("500")


if __name__ == "__main__":
    main(Connection(int(sys.argv[1])))
