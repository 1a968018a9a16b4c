"""Runs a program until standard input closes, which it does however our parent ends. Run as a script."""

import ctypes
import os
import signal
import subprocess
import sys
import threading

_PR_SET_PDEATHSIG = 1
_JOB_EXTENDED_LIMITS, _KILL_ON_JOB_CLOSE = 9, 0x2000


def _die_with_guardian() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _take_descendants_along() -> None:
    """Windows ends every process of such a job when its last handle closes, so however this process ends."""
    if sys.platform == "win32":
        kernel32 = ctypes.windll.kernel32
        job = ctypes.c_void_p(kernel32.CreateJobObjectW(None, None))
        limits = (ctypes.c_uint32 * 36)()  # JOBOBJECT_EXTENDED_LIMIT_INFORMATION
        limits[4] = _KILL_ON_JOB_CLOSE
        kernel32.SetInformationJobObject(job, _JOB_EXTENDED_LIMITS, limits, ctypes.sizeof(limits))
        kernel32.AssignProcessToJobObject(job, ctypes.c_void_p(kernel32.GetCurrentProcess()))


def _end_when_input_closes(child: "subprocess.Popen[bytes]") -> None:
    os.read(0, 1)
    if sys.platform == "win32":
        child.kill()
    else:
        os.killpg(child.pid, signal.SIGKILL)  # the program may be a script that starts the real server


def main() -> int:
    posix = sys.platform != "win32"
    prepare = _die_with_guardian if posix else None
    _take_descendants_along()
    child = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL, start_new_session=posix, preexec_fn=prepare)
    threading.Thread(target=_end_when_input_closes, args=(child,), daemon=True).start()
    return int(child.wait() != 0)


if __name__ == "__main__":
    sys.exit(main())
