"""Starts, calls and ends the process that runs a user's drafter file."""

import atexit
import math
import pickle
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import psutil

from draftscope.app.drafters.custom import child
from draftscope.app.errors import BadInputError, Cancelled, DraftscopeError
from draftscope.app.progress import Monitor

_POLL_SECONDS = 0.05
_IDLE_SECONDS = 0.5  # an experiment makes thousands of runs in a row, and a start can take seconds
_SLOW_SECONDS = 2.0  # after which the progress message says who is keeping the run waiting
_WINDOWS_CRASHES = 0xC0000000  # exit statuses from here on

# Ctrl-C in a terminal must reach only the app, which then ends this process itself.
if sys.platform == "win32":
    _OWN_GROUP: dict[str, Any] = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
else:
    _OWN_GROUP: dict[str, Any] = {"start_new_session": True}


def _ending(status: int) -> str:
    if status >= _WINDOWS_CRASHES:
        return f"crashed with code 0x{status:X}"
    return f"crashed with signal {-status}" if status < 0 else f"exited with status {status}"


class DrafterProcess:
    def __init__(self, path: Path, vocabulary_size: int, monitor: Monitor) -> None:
        self._name = path.name
        self._monitor = monitor
        self.purpose = (path.absolute(), vocabulary_size)
        self.tokenizer: object = None  # the one that it has a copy of
        self._idle_since = math.inf
        self._replies: SimpleQueue[Any] = SimpleQueue()
        command = [sys.executable, "-P", child.__file__, str(path), str(vocabulary_size)]
        threading.Thread(target=self._start_and_listen, args=(command,), daemon=True).start()
        started = self._replies.get()
        if isinstance(started, Exception):
            raise DraftscopeError(f"Can't start Python to run {self._name}: {started}") from started
        self._process: subprocess.Popen[bytes] = started
        _running.append(self)
        threading.Thread(target=self._watch, daemon=True).start()

    @classmethod
    def acquire(cls, path: Path, vocabulary_size: int, monitor: Monitor) -> "DrafterProcess":
        """The process of a run that has only just ended, or else a new one."""
        for process in [*_idle]:
            if process.purpose == (path.absolute(), vocabulary_size) and process._claim():
                process._monitor = monitor
                return process
        return cls(path, vocabulary_size, monitor)

    def release(self) -> None:
        """Its run is over. It ends soon, unless another run acquires it."""
        if self._monitor.cancelled.is_set():
            self.close()
        elif self._process.poll() is None:
            self._monitor, self._idle_since = Monitor(), time.monotonic()
            _idle.append(self)

    def _claim(self) -> bool:
        """Takes no lock, since the garbage collector can call `release` at any point."""
        with suppress(ValueError):
            _idle.remove(self)
            return self._process.poll() is None
        return False

    def _watch(self) -> None:
        """A stop between two calls ends it too, even if a traceback keeps the run's objects alive."""
        while self._process.poll() is None:
            time.sleep(2 * _POLL_SECONDS)
            stopped = self._monitor.cancelled.is_set()
            if stopped or (time.monotonic() - self._idle_since > _IDLE_SECONDS and self._claim()):
                self.close()
        self._claim()
        _running.remove(self)

    def _start_and_listen(self, command: list[str]) -> None:
        """On one thread, because Linux kills the child when the thread that started it ends."""
        errors = subprocess.DEVNULL if sys.__stderr__ is None else None  # pythonw has none
        try:
            process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, **_OWN_GROUP
            )
        except Exception as error:
            self._replies.put(error)
            return
        self._replies.put(process)
        assert process.stdout
        with process.stdout, suppress(EOFError, OSError, pickle.UnpicklingError):
            any(line.endswith(child.GREETING) for line in process.stdout)
            while True:
                self._replies.put(pickle.load(process.stdout))
        process.wait()

    def call(self, *request: object) -> Any:
        """Calls a method of the child's DrafterFile. Any failure or a stop ends the process."""
        try:
            assert self._process.stdin
            with suppress(OSError, ValueError):  # it has ended, which waiting for the reply reports
                pickle.dump(request, self._process.stdin)
                self._process.stdin.flush()
            status, value, *details = self._reply()
        except BaseException:
            self.close(patience=0)
            raise
        if status == "ok":
            return value
        self.close()
        failure = BadInputError(value)
        failure.add_note(*details)  # the traceback, for the log
        raise failure

    def _reply(self) -> Any:
        asked = time.monotonic()
        while True:
            with suppress(Empty):
                return self._replies.get(timeout=_POLL_SECONDS)
            status = self._process.poll()
            if self._monitor.cancelled.is_set():
                raise Cancelled
            if status is not None:
                raise BadInputError(f"{self._name}: its process {_ending(status)} before it answered.")
            if time.monotonic() - asked > _SLOW_SECONDS:
                self._monitor.report(f"Waiting for {self._name}")

    def close(self, patience: float = child.EXIT_SECONDS) -> None:
        """Gives it time to exit by itself and flush its files, then kills it and whatever it started."""
        family = []
        if self._process.poll() is None:
            with suppress(psutil.Error):
                family = psutil.Process(self._process.pid).children(recursive=True)
        assert self._process.stdin
        if patience:
            with suppress(OSError, subprocess.TimeoutExpired):
                self._process.stdin.close()
                self._process.wait(patience)
        self._process.kill()
        for process in family:
            with suppress(psutil.Error):
                process.kill()
        self._process.wait()
        with suppress(OSError):
            self._process.stdin.close()


_running: list[DrafterProcess] = []
_idle: list[DrafterProcess] = []


@atexit.register
def _close_all() -> None:
    for process in [*_running]:
        process.close()
