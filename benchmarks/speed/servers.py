"""The contenders, as processes on loopback."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil


@dataclass(frozen=True)
class Server:
    url: str
    pid: int

    def turn(self, measure: Callable[[], float]) -> Callable[[], float]:
        """It is frozen between its turns, so that its polling never slows its rival."""

        def take_turn() -> float:
            self.thaw()
            try:
                return measure()
            finally:
                self.signal(signal.SIGSTOP)

        self.signal(signal.SIGSTOP)
        return take_turn

    def thaw(self) -> None:
        self.signal(signal.SIGCONT)

    def signal(self, number: int) -> None:
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)

    def processes(self) -> list[psutil.Process]:
        root = psutil.Process(self.pid)
        return [root, *root.children(recursive=True)]

    def resident(self) -> int:
        return psutil.Process(self.pid).memory_info().rss

    def peak(self) -> int:
        return _peak(self.pid)

    def job_peak(self) -> int:
        return max(_peak(process.pid) for process in self.processes()[1:])


def _peak(pid: int) -> int:
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return 1024 * int(found[1]) if found else 0


@contextmanager
def everlearn(folder: Path, **environment: str) -> Iterator[Server]:
    command = ["everlearn.cli", "serve", "--data-dir", str(folder), "--port"]
    with _serving(command, "/readyz", folder, environment) as server:
        yield server


@contextmanager
def litserve(peer: str, folder: Path, **environment: str) -> Iterator[Server]:
    with _serving(
        ["benchmarks.speed.peer_servers", peer], "/health", folder, environment
    ) as server:
        yield server


@contextmanager
def _serving(
    command: list[str], health: str, folder: Path, environment: dict[str, str]
) -> Iterator[Server]:
    folder.mkdir(parents=True, exist_ok=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    inherited = {name: text for name, text in os.environ.items() if "EVERLEARN_" not in name}
    log = folder / f"{port}.log"
    with (
        log.open("wb") as output,
        subprocess.Popen(
            [sys.executable, "-m", *command, str(port)],
            env=inherited | environment,
            stdout=output,
            stderr=output,
        ) as process,
    ):
        server = Server(f"http://127.0.0.1:{port}", process.pid)
        try:
            while not _answers(server.url + health):
                if process.poll() is not None:
                    raise RuntimeError(log.read_text())
                time.sleep(0.2)
            yield server
        finally:
            with suppress(psutil.NoSuchProcess):
                server.signal(signal.SIGKILL)


def _answers(url: str) -> bool:
    with suppress(httpx.TransportError):
        return httpx.get(url).is_success
    return False
