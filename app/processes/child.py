"""A running program, with what it has printed and how it ended."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from draftscope.app.errors import DraftscopeError
from draftscope.app.processes.supervisor import Supervisor, descendants

_WINDOWS_CRASHES = 0xC0000000  # exit statuses from here on
_TAIL_BYTES = 2000
_QUOTED_CHARACTERS = 300


class ProcessFailedError(DraftscopeError):
    """A child process couldn't start, or broke off. `cause` continues a sentence of which it is the subject."""

    def __init__(self, cause: str, status: int | None = None, last_line: str = "") -> None:
        super().__init__(f"A child process {cause}.")
        self.cause = cause
        self.status = status
        self.last_line = last_line

    @property
    def was_killed(self) -> bool:
        return sys.platform != "win32" and self.status == -signal.SIGKILL


def describe_exit(status: int) -> str:
    if status >= _WINDOWS_CRASHES:
        return f"crashed with code 0x{status:X}"
    if status >= 0:
        return f"exited with status {status}"
    if sys.platform != "win32" and status == -signal.SIGKILL:
        return "was killed, perhaps because memory ran out"
    return f"crashed with signal {-status} ({signal.strsignal(-status)})"


class ChildProcess:
    """A program under a supervisor. Any thread may close it, and more than once.

    With `piped`, the app has its standard input and output. With `logged`, what it prints is kept for `log`, and
    otherwise goes to the app's standard error. After its input closes, it has `exit_seconds` to end by itself.
    """

    def __init__(
        self,
        command: Sequence[str],
        environment: Mapping[str, str] | None = None,
        *,
        piped: bool = False,
        logged: bool = True,
        exit_seconds: float = 0,
    ) -> None:
        self._exit_seconds = exit_seconds
        self._ending = threading.RLock()  # the garbage collector can close it in the middle of anything
        self._killed = False
        supervisor = None
        try:
            # Appending, so that reading it doesn't move the place where the program writes.
            self._log = tempfile.TemporaryFile("a+b") if logged else None  # noqa: SIM115 (closed with the process)
            forwarded = subprocess.DEVNULL if sys.__stderr__ is None else None  # pythonw has none
            errors = self._log or forwarded
            self._supervisor = supervisor = Supervisor(exit_seconds)
            self._process = supervisor.start(
                command,
                stdin=subprocess.PIPE if piped else subprocess.DEVNULL,
                stdout=subprocess.PIPE if piped else errors or 2,
                stderr=errors,
                env=environment,
            )
        except OSError as error:
            if supervisor:
                supervisor.kill_all()
            cause = f"couldn't be started ({Path(command[0]).name}: {error.strerror or error})"
            raise ProcessFailedError(cause) from error
        self.pid = self._process.pid
        self.input = self._process.stdin
        self.output = self._process.stdout

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def log(self, tail_bytes: int | None = None) -> str:
        with self._ending:
            if self._log is None or self._log.closed:
                return ""
            size = self._log.seek(0, os.SEEK_END)
            self._log.seek(0 if tail_bytes is None else max(0, size - tail_bytes))
            return self._log.read().decode(errors="replace")

    def failure(self) -> ProcessFailedError:
        """How it ended, once it has stopped answering."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        if (status := self._process.returncode) is None:
            return ProcessFailedError("stopped answering")
        last_line = self.log(_TAIL_BYTES).strip().rpartition("\n")[2].strip()
        return ProcessFailedError(describe_exit(status), status, last_line[-_QUOTED_CHARACTERS:])

    def kill(self, family: Sequence[psutil.Process] = ()) -> None:
        """Ends it at once, with all that it has started. `family` adds those that it may have left behind."""
        with self._ending:
            if self._killed:
                return
            self._killed = True
            for process in (*family, *descendants(self._process)):
                with suppress(psutil.Error):
                    process.kill()
            self._process.kill()
            self._supervisor.kill_all()
            self._process.wait()

    def close(self) -> None:
        """Gives it its time to exit and flush its files, and then kills what is left."""
        with self._ending:  # so that nothing is killed while it still has time
            family = []
            if self.input and self._exit_seconds:
                family = descendants(self._process)
                with suppress(OSError, subprocess.TimeoutExpired):
                    self.input.close()
                    self._process.wait(self._exit_seconds)
            self.kill(family)
            for stream in filter(None, (self.input, self.output, self._log)):
                with suppress(OSError):
                    stream.close()
