"""A service of the demo's own, on a free port."""

import os
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from everlearn.client import Client, EverlearnError, Unavailable

# Any other setting could point the demo at a real site's database, storage or keys.
_KEPT = ("EVERLEARN_DEVICE", "EVERLEARN_RUNTIME")


@contextmanager
def temporary_service(folder: Path) -> Iterator[Client]:
    for name in [name for name in os.environ if name.startswith("EVERLEARN_")]:
        if name not in _KEPT:
            del os.environ[name]
    port, log = _free_port(), folder / "service.log"
    command = [sys.executable, "-m", "everlearn.cli", "serve", "--port", str(port)]
    with (
        log.open("wb") as output,
        subprocess.Popen(
            [*command, "--data-dir", folder / "site"], stdout=output, stderr=output
        ) as server,
        Client(f"http://127.0.0.1:{port}") as client,
    ):
        try:
            _wait_until_up(client, server)
            yield client
        except EverlearnError:
            print(*log.read_text().splitlines()[-20:], sep="\n", file=sys.stderr)
            raise
        finally:
            server.terminate()


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def _wait_until_up(client: Client, server: subprocess.Popen[bytes]) -> None:
    while server.poll() is None:
        with suppress(Unavailable):  # each try lasts about a second
            client.site()
            return
    raise Unavailable("The service did not start. The end of its log is above.")
