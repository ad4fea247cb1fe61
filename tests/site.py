"""A real `everlearn serve` on a free loopback port, and short ways to drive it."""

import os
import signal
import subprocess
import sys
import uuid
from contextlib import suppress
from pathlib import Path

import httpx

from tests.services import Process, free_port


class Site(Process):
    """`kill` ends the server and all that it started, as `kill -9` does; `start` brings it back."""

    def __init__(self, data_dir, env=None):
        self.data_dir = Path(data_dir)
        self.data_dir.mkdir(parents=True, exist_ok=True)
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.http = httpx.Client(base_url=self.url, timeout=300, trust_env=False, verify=False)
        self.env = {
            **{name: value for name, value in os.environ.items() if "EVERLEARN_" not in name},
            "EVERLEARN_DATA_DIR": str(self.data_dir),
            "EVERLEARN_PORT": str(port),
            "EVERLEARN_RUNTIME": "torch",
            "EVERLEARN_JOB_NICENESS": "0",
            "EVERLEARN_DISK_RESERVE_BYTES": "0",
            **{name: str(value) for name, value in (env or {}).items()},
        }
        command = [sys.executable, "-m", "everlearn.cli", "serve"]
        super().__init__(
            command, self.data_dir.with_name(f"{self.data_dir.name}.log"), env=self.env
        )

    @property
    def process(self):
        return self.popen

    def __exit__(self, *_):
        self.http.close()
        self.kill()

    def is_ready(self):
        with suppress(httpx.TransportError):
            return self.http.get("/healthz").is_success

    def stop(self):
        """Ask it to end, as an operator would, and return its exit status."""
        self.popen.send_signal(signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            return self.popen.wait(120)

    def ask(self, method, path, **request):
        """The JSON of an answer that must be a success."""
        response = self.http.request(method, path, **request)
        assert response.is_success, f"{method} {path}: {response.status_code} {response.text}"
        return response.json()

    def create(self, kind, backbone, **fields):
        """A fresh model's name."""
        body = {"name": f"m-{uuid.uuid4().hex[:8]}", "kind": kind, "backbone": backbone, **fields}
        return self.ask("POST", "/v1/models", json=body)["name"]

    def post(self, model, task, archive, **params):
        """The job, as soon as it is accepted."""
        path = f"/v1/models/{model}/tasks"
        return self.ask("POST", path, params={"name": task, **params}, content=archive)

    def teach(self, model, task, archive, **params):
        """The job once it has ended, well or badly."""
        return self.wait(self.post(model, task, archive, **params))

    def wait(self, job):
        """`job` is a job or its id."""
        path = f"/v1/jobs/{job['id'] if isinstance(job, dict) else job}"
        for _ in range(8):
            job = self.ask("GET", path, params={"wait": 60})
            if job["state"] not in ("queued", "running"):
                return job
        raise AssertionError(f"{job} never ended:\n{self.log.read_text()[-4000:]}")
