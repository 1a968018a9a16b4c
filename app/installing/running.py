"""Runs the installer in a child process, follows its progress, and ends it on a Stop."""

import importlib
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import IO

from draftscope.app.errors import DraftscopeError
from draftscope.app.installing import environment
from draftscope.app.installing.pip_output import PipProgress, cause_of_failure
from draftscope.app.progress import Monitor

_POLL_S = 0.2


class InstallError(DraftscopeError):
    def __init__(self, what: str, output: str) -> None:
        super().__init__(f"{what} couldn't be installed ({cause_of_failure(output)}).")
        self.output = output


def _command(name: str, python: str) -> list[str]:
    return [python, "-m", "draftscope.app.installing.installer", name]


def _follow(process: "subprocess.Popen[bytes]", log: IO[bytes], monitor: Monitor) -> None:
    progress = PipProgress()
    rest = b""
    while process.poll() is None:
        *lines, rest = (rest + log.read()).split(b"\n")
        for line in lines:
            progress.read(line.decode(errors="replace"))
        monitor.send(progress.now)
        time.sleep(_POLL_S)


def _end_with_descendants(process: "subprocess.Popen[bytes]") -> None:
    if process.poll() is None:
        with suppress(ImportError):  # the launcher has no psutil, but Ctrl-C reaches its descendants anyway
            import psutil

            with suppress(psutil.Error):
                installer = psutil.Process(process.pid)
                for each in [installer, *installer.children(recursive=True)]:
                    with suppress(psutil.Error):
                        each.kill()
        process.kill()
    process.wait()


def install(name: str, what: str, monitor: Monitor, python: str = sys.executable) -> None:
    """Installs the stage or extra called `name`. `what` names it in a failure's message."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        path = Path(folder) / "pip.log"
        # With pip's files in our folder, a Stop leaves none behind.
        variables = dict(os.environ) | {"TMPDIR": folder, "PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8"}
        variables.setdefault("CMAKE_BUILD_PARALLEL_LEVEL", str(os.cpu_count() or 1))
        for misleading in ("PYTHONPATH", "PYTHONSAFEPATH", "PIP_USER", "PIP_TARGET"):
            variables.pop(misleading, None)
        with path.open("wb") as output, path.open("rb") as log:
            process = subprocess.Popen(
                _command(name, python),
                cwd=environment.ROOT,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
            )
            try:
                _follow(process, log, monitor)
            finally:
                _end_with_descendants(process)
        written = path.read_text("utf-8", errors="replace")
    importlib.invalidate_caches()
    if process.returncode:
        raise InstallError(what, written)
