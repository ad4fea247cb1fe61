"""Watching a job, which any process on any machine may be running."""

import asyncio
import math
import time
from collections.abc import AsyncIterator

from anyio import to_thread
from starlette.requests import ClientDisconnect

from everlearn.api.calls import Call
from everlearn.domain.jobs import Job

QUICKEST, SLOWEST = 0.01, 0.25  # seconds between looks


async def watch(call: Call, job: Job, seconds: float = math.inf) -> AsyncIterator[Job]:
    """The job at each look, until it ends or time is up. Only the last has the report."""
    jobs = call.registry.jobs
    began = time.monotonic()
    while not job.finished and (waited := time.monotonic() - began) < seconds:
        yield job
        # Short jobs are seen to end at once, and long ones cost the database little.
        await asyncio.sleep(min(max(waited / 50, QUICKEST), SLOWEST, seconds - waited))
        job = await call.backend.look_up(jobs.glance, job.id)
    yield await to_thread.run_sync(jobs.get, job.id)


async def wait(call: Call, job: Job, seconds: float) -> Job:
    async for latest in watch(call, job, seconds):
        job = latest
        if not job.finished and await call.request.is_disconnected():
            raise ClientDisconnect
    return job
