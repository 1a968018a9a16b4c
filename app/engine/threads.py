"""Keeps torch's threads out of the way of models that run in other processes."""

from collections.abc import Iterator

import torch

from draftscope.app.trace.events import Event


def on_one_thread(stream: Iterator[Event]) -> Iterator[Event]:
    """Yields the stream's events with torch held to one thread.

    After a softmax, torch's idle threads would spin for milliseconds on the cores that the next pass needs.
    """
    while True:
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            event = next(stream, None)
        finally:
            torch.set_num_threads(threads)
        if event is None:
            return
        yield event
