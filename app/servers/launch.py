"""Starts the user's own llama-server on the loopback address. It ends with us, even if we are killed."""

import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from draftscope.app.errors import DraftscopeError
from draftscope.app.progress import Monitor
from draftscope.app.servers.llama_options import interfering_variables

LOOPBACK = "127.0.0.1"
_GUARDIAN = Path(__file__).with_name("guardian.py")
_POLL_SECONDS = 0.03
_FAILURE_WORDS = ("error", "fail", "invalid", "unknown", "must ")


class LaunchError(DraftscopeError):
    pass


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as probe:
        return int(probe.getsockname()[1])


def server_environment() -> dict[str, str]:
    """Ours, but only the arguments choose the model and the speculation. A flag can't undo LLAMA_ARG_SPEC_TYPE."""
    left_out = interfering_variables(os.environ)
    return {name: value for name, value in os.environ.items() if name not in left_out}


class LaunchedServer:
    """A context manager. Only we have its key, so that nobody else's request spoils a timing."""

    def __init__(self, binary: Path, arguments: Sequence[str]) -> None:
        self.port = free_port()
        self.api_key = secrets.token_hex(16)
        self.url = f"http://{LOOPBACK}:{self.port}"
        self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115 (closed with the server)
        command = [str(binary), *arguments, "--host", LOOPBACK, "--port", str(self.port)]
        self._guardian = subprocess.Popen(
            [sys.executable, "-I", "-S", str(_GUARDIAN), *command],
            stdin=subprocess.PIPE,
            stdout=self._log,
            stderr=subprocess.STDOUT,
            env=server_environment() | {"LLAMA_API_KEY": self.api_key},
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),  # on Windows, this too keeps Ctrl-C from it
        )

    @property
    def pid(self) -> int:
        """Of the process that the server runs under."""
        return self._guardian.pid

    def wait_until_ready(self, monitor: Monitor, overdue: Callable[[], bool] = lambda: False) -> None:
        while not self._healthy():
            monitor.report("Starting llama-server")
            if self._guardian.poll() is not None:
                raise LaunchError(f"llama-server ended while starting: {self._last_complaint()}")
            if overdue():
                raise LaunchError("llama-server was still loading when the time ran out.")
            time.sleep(_POLL_SECONDS)

    def _healthy(self) -> bool:
        connection = HTTPConnection(LOOPBACK, self.port, timeout=1)
        try:
            connection.request("GET", "/health")
            return connection.getresponse().status == HTTPStatus.OK
        except (OSError, HTTPException):
            return False
        finally:
            connection.close()

    def log(self) -> str:
        self._log.seek(0)
        return self._log.read().decode(errors="replace")

    def _last_complaint(self) -> str:
        lines = [line.strip() for line in self.log().splitlines() if line.strip()]
        complaints = [line for line in lines if any(word in line.lower() for word in _FAILURE_WORDS)]
        return (complaints[:1] or lines[-1:] or ["it printed nothing."])[0][:300]

    def close(self) -> None:
        assert self._guardian.stdin is not None
        self._guardian.stdin.close()
        self._guardian.wait()
        self._log.close()

    def __enter__(self) -> "LaunchedServer":
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()
