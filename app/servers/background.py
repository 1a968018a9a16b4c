"""Runs a coroutine on its own thread, so that a slow consumer never delays a socket or a timing."""

import asyncio
import queue
import threading
from collections.abc import Callable, Coroutine, Generator
from typing import Any, TypeVar

from draftscope.app.errors import Cancelled
from draftscope.app.progress import Monitor

T = TypeVar("T")
_POLL_SECONDS = 0.05


def produced_by(
    producer: Callable[[Callable[[T], None]], Coroutine[Any, Any, None]], monitor: Monitor
) -> Generator[T, None, None]:
    """Yields what the producer puts, even while it is being cancelled, and then raises what ended it."""
    items: queue.SimpleQueue[tuple[T] | BaseException | None] = queue.SimpleQueue()
    abandoned = threading.Event()

    async def supervise() -> None:
        task = asyncio.create_task(producer(lambda item: items.put((item,))))
        while not (task.done() or abandoned.is_set() or monitor.cancelled.is_set()):
            await asyncio.wait([task], timeout=_POLL_SECONDS)
        task.cancel()
        await task

    def work() -> None:
        try:
            asyncio.run(supervise())
            items.put(None)
        except asyncio.CancelledError:
            items.put(Cancelled())
        except BaseException as error:
            items.put(error)

    thread = threading.Thread(target=work, name="server connection", daemon=True)
    thread.start()
    try:
        while True:
            try:
                item = items.get(timeout=_POLL_SECONDS)  # on Windows, an endless wait would be deaf to Ctrl-C
            except queue.Empty:
                continue
            if item is None:
                return
            if isinstance(item, BaseException):
                raise item
            yield item[0]
    finally:
        abandoned.set()
        thread.join()
