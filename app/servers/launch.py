"""Starts the user's own llama-server on the loopback address. It ends with us, even if we are killed."""

import os
import secrets
import socket
import time
from collections.abc import Callable, Sequence
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from draftscope.app.errors import DraftscopeError
from draftscope.app.processes.child import ChildProcess, ProcessFailedError
from draftscope.app.progress import Monitor
from draftscope.app.servers.llama_options import interfering_variables

LOOPBACK = "127.0.0.1"
_POLL_SECONDS = 0.03
_FAILURE_WORDS = ("error", "fail", "invalid", "unknown", "must ")


class LaunchError(DraftscopeError):
    """llama-server didn't come up."""


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as probe:
        return int(probe.getsockname()[1])


def server_environment() -> dict[str, str]:
    """Our environment, less what chooses the model or the speculation. A flag can't undo LLAMA_ARG_SPEC_TYPE."""
    left_out = interfering_variables(os.environ)
    return {name: value for name, value in os.environ.items() if name not in left_out}


class LaunchedServer:
    """A running llama-server, as a context manager. Only we have its key, so no other request spoils a timing."""

    def __init__(self, binary: Path, arguments: Sequence[str]) -> None:
        self.port = free_port()
        self.api_key = secrets.token_hex(16)
        self.url = f"http://{LOOPBACK}:{self.port}"
        command = [str(binary), *arguments, "--host", LOOPBACK, "--port", str(self.port)]
        try:
            self._process = ChildProcess(command, server_environment() | {"LLAMA_API_KEY": self.api_key})
        except ProcessFailedError as error:
            raise LaunchError(f"llama-server {error.cause}.") from error

    def wait_until_ready(self, monitor: Monitor, overdue: Callable[[], bool] = lambda: False) -> None:
        while not self._healthy():
            monitor.report("Starting llama-server")
            if not self._process.alive:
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
        return self._process.log()

    def _last_complaint(self) -> str:
        lines = [line.strip() for line in self.log().splitlines() if line.strip()]
        complaints = [line for line in lines if any(word in line.lower() for word in _FAILURE_WORDS)]
        return (complaints[:1] or lines[-1:] or [f"it {self._process.failure().cause}, and printed nothing."])[0][:300]

    def close(self) -> None:
        self._process.close()

    def __enter__(self) -> "LaunchedServer":
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()
