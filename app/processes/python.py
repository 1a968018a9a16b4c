"""The app's end of a child Python, in which one object, the service, answers calls."""

import pickle
import sys
import threading
import time
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from draftscope.app.errors import Cancelled, DraftscopeError
from draftscope.app.processes.child import ChildProcess, ProcessFailedError
from draftscope.app.processes.messages import GO_ON, Call, Returned, receive, send
from draftscope.app.progress import Progress

Listener = Callable[[Progress], None]

_SCRIPT = Path(__file__).resolve().with_name("main.py")
_PIPE_BYTES = 1 << 20
_WATCH_SECONDS = 0.1


def _watch(reference: Callable[[], "PythonProcess | None"]) -> None:
    """Looks at a process now and then. It holds it only meanwhile, so that one which the app has dropped is closed."""
    while (process := reference()) and process._look():
        del process
        time.sleep(_WATCH_SECONDS)


class PythonProcess:
    """A child Python with a service, named as `module:Class`. It ends when it is closed or dropped.

    Once `cancelled` is set, a call has `stop_seconds` to return before the process is killed.
    The other options are `ChildProcess`'s.
    """

    def __init__(
        self,
        service: str,
        environment: Mapping[str, str] | None = None,
        *,
        logged: bool = True,
        stop_seconds: float = 0,
        exit_seconds: float = 0,
    ) -> None:
        command = [sys.executable, "-P", str(_SCRIPT), service]  # -P keeps the script's folder out of `sys.path`
        self._child = ChildProcess(command, environment, piped=True, logged=logged, exit_seconds=exit_seconds)
        weakref.finalize(self, self._child.close)
        assert self._child.input
        assert self._child.output
        if sys.platform == "linux":
            import fcntl

            with suppress(OSError):  # logits then cross in one piece
                fcntl.fcntl(self._child.output, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        self.cancelled = threading.Event()
        self._calls = self._child.input
        self._replies = receive(self._child.output)
        self._busy = threading.Lock()
        self._stop_seconds = stop_seconds
        self._stopped_at: float | None = None
        threading.Thread(target=_watch, args=(weakref.ref(self),), name="draftscope-watch", daemon=True).start()

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def alive(self) -> bool:
        return self._child.alive

    def close(self) -> None:
        self._child.close()

    def kill(self) -> None:
        """Closes it without giving it time to exit."""
        self._child.kill()
        self._child.close()

    def invoke(self, method: str, *arguments: object, listener: Listener = lambda progress: None) -> Any:
        """Calls a method of the service. Its progress goes to the listener, which may raise to stop it.

        A `DraftscopeError` that the method raises is raised here. Any other failure, or a stop, ends the process.
        """
        with self._busy:
            try:
                reply = self._exchange(Call(method, arguments), listener)
                while isinstance(reply, Progress):
                    listener(reply)
                    reply = self._exchange(GO_ON, listener)
            except BaseException:
                self.close()  # its reply would be taken for the next call's
                raise
        if isinstance(reply, DraftscopeError):
            raise reply
        return reply.value

    def _exchange(self, message: object, listener: Listener) -> Returned | Progress | DraftscopeError:
        with suppress(OSError, ValueError):  # it has ended, which waiting for the reply reports
            send(self._calls, message)
        reply = self._next_reply(listener)
        if isinstance(reply, Returned | Progress | DraftscopeError):
            return reply
        failure = self._child.failure()
        if self.cancelled.is_set():
            raise Cancelled
        if failure.status is None and reply is not None:
            failure = ProcessFailedError("sent something that isn't a reply")
        raise failure

    def _next_reply(self, listener: Listener) -> object:
        """The next message, None at the pipe's end, or the error in reading it. The caller's own thread reads."""
        try:
            return next(self._replies, None)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError) as error:
            return error

    def _look(self) -> bool:
        """Ends a process that has died or ignores a stop. A thread calls it ten times a second, while it gives True."""
        if not self.alive:
            self._child.kill()  # what it has started may hold the pipe open
            return False
        if not (self._busy.locked() and self.cancelled.is_set()):
            self._stopped_at = None
        elif self._stopped_at is None:
            self._stopped_at = time.monotonic()
        elif time.monotonic() - self._stopped_at > self._stop_seconds:
            self._child.kill()
        return True
