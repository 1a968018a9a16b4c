"""A supervisor starts one program, and ends it with all that it has started: when told to, or when the app has gone.

It stands outside both, so it works even if the app is killed while the program hangs. No data passes through it.
"""

import ctypes
import math
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import psutil

if sys.platform == "win32":
    _SUSPENDED = 0x4
    _JOB_EXTENDED_LIMITS = 9
    _KILL_ON_JOB_CLOSE = 0x2000

    class Supervisor:
        """A job object. Windows ends its processes at once when its only handle, which is the app's, closes."""

        def __init__(self, exit_seconds: float) -> None:
            self._kernel32 = ctypes.WinDLL("kernel32")
            self._job = ctypes.c_void_p(self._kernel32.CreateJobObjectW(None, None))
            limits = (ctypes.c_uint32 * 36)()  # JOBOBJECT_EXTENDED_LIMIT_INFORMATION
            limits[4] = _KILL_ON_JOB_CLOSE
            self._kernel32.SetInformationJobObject(self._job, _JOB_EXTENDED_LIMITS, limits, ctypes.sizeof(limits))

        def start(self, command: Sequence[str], **options: Any) -> "subprocess.Popen[bytes]":
            # Either keeps Ctrl-C from it. Without the app's console, it couldn't write to the app's standard error.
            apart = subprocess.CREATE_NEW_PROCESS_GROUP if options["stderr"] is None else subprocess.CREATE_NO_WINDOW
            # Suspended, so that it starts nothing before it is in the job.
            process = subprocess.Popen(command, creationflags=apart | _SUSPENDED, **options)
            self._kernel32.AssignProcessToJobObject(self._job, ctypes.c_void_p(process._handle))  # type: ignore[attr-defined]
            psutil.Process(process.pid).resume()
            return process

        def kill_all(self) -> None:
            self._kernel32.CloseHandle(self._job)

else:

    class Supervisor:
        """A shell that leads the program's process group, which Ctrl-C in a terminal doesn't reach.

        The shell's input closes however the app ends. It then waits `exit_seconds`, and kills the group.
        """

        def __init__(self, exit_seconds: float) -> None:
            self._shell = subprocess.Popen(
                f"trap '' HUP INT TERM TTIN TTOU; read line; sleep {math.ceil(exit_seconds)}; kill -s KILL 0",
                shell=True,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                process_group=0,
            )

        def start(self, command: Sequence[str], **options: Any) -> "subprocess.Popen[bytes]":
            return subprocess.Popen(command, process_group=self._shell.pid, **options)

        def kill_all(self) -> None:
            with suppress(OSError):
                os.killpg(self._shell.pid, signal.SIGKILL)
            self._shell.communicate()


def descendants(process: "subprocess.Popen[bytes]") -> list[psutil.Process]:
    """The processes below a running one, including those that have left its group."""
    with suppress(psutil.Error):
        if process.poll() is None:
            return psutil.Process(process.pid).children(recursive=True)
    return []
