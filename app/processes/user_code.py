"""A child Python whose service runs a user's file, which may loop for ever, crash, or write to any pipe."""

import os
import pickle
import threading
import time
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

from draftscope.app.errors import BadInputError, Cancelled, DraftscopeError
from draftscope.app.processes.messages import Returned, receive
from draftscope.app.processes.python import Listener, PythonProcess
from draftscope.app.progress import Progress, Stage

_EXIT_SECONDS = 2.0
_POLL_SECONDS = 0.05
_SLOW_SECONDS = 2.0  # after which the progress says who is keeping the job waiting
_CLASSES = {
    (each.__module__, each.__name__): each for each in (Returned, Progress, Stage, DraftscopeError, BadInputError)
}


class _PlainUnpickler(pickle.Unpickler):
    """Builds only messages and built-in values, so that reading a reply runs none of the user's code in the app."""

    def find_class(self, module: str, name: str) -> Any:
        return _CLASSES[module, name]


def _read(descriptor: int, replies: SimpleQueue[object]) -> None:
    with os.fdopen(descriptor, "rb") as pipe:
        try:
            for reply in receive(pipe, _PlainUnpickler):
                replies.put(reply)
        except Exception as error:  # what isn't a pickle can raise anything
            replies.put(error)
    replies.put(None)


class UserCodeProcess(PythonProcess):
    """A process for the file called `name`. What it prints goes to standard error, and a stop ends it at once."""

    def __init__(self, service: str, name: str) -> None:
        self.name = name
        self._queue: SimpleQueue[object] = SimpleQueue()
        super().__init__(service, logged=False, exit_seconds=_EXIT_SECONDS)
        assert self._child.output
        # A thread reads, since on Windows Ctrl-C doesn't interrupt a read. It has a descriptor of its own to close.
        threading.Thread(target=_read, args=(os.dup(self._child.output.fileno()), self._queue), daemon=True).start()

    def _next_reply(self, listener: Listener) -> object:
        asked = time.monotonic()
        try:
            while True:
                with suppress(Empty):
                    return self._queue.get(timeout=_POLL_SECONDS)
                if self.cancelled.is_set():
                    raise Cancelled
                if not self.alive and self._queue.empty():
                    return None
                if time.monotonic() - asked > _SLOW_SECONDS:
                    listener(Progress(f"Waiting for {self.name}"))
        except BaseException:
            self.kill()
            raise

    def _look(self) -> bool:
        """Ends it also on a stop between two calls, even if a traceback keeps its owner alive."""
        if self.cancelled.is_set() and not self._busy.locked():
            self.close()
        return super()._look()
