"""Runs work on one thread, in batches of whatever has piled up. Nothing waits for company."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Batcher(Generic[Item, Result]):
    def __init__(self, work: Callable[[Sequence[Item]], list[Result]], size: int) -> None:
        self._work, self._size = work, size
        self._waiting = deque[tuple[Item, asyncio.Future[Result]]]()
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="predict")
        self._draining: asyncio.Task[None] | None = None

    def submit(self, item: Item) -> asyncio.Future[Result]:
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.append((item, future))
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        return future

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    async def _drain(self) -> None:
        while self._waiting:
            batch = [self._waiting.popleft() for _ in range(min(self._size, len(self._waiting)))]
            await self._run([(item, future) for item, future in batch if not future.done()])

    async def _run(self, batch: list[tuple[Item, asyncio.Future[Result]]]) -> None:
        if not batch:
            return
        items, loop = [item for item, _ in batch], asyncio.get_running_loop()
        try:
            results = await loop.run_in_executor(self._thread, self._work, items)
        except Exception as error:
            if len(batch) > 1:  # find the one at fault, and answer the others
                for entry in batch:
                    await self._run([entry])
            elif not batch[0][1].done():
                batch[0][1].set_exception(error)
            return
        for (_, future), result in zip(batch, results, strict=True):
            if not future.done():
                future.set_result(result)
