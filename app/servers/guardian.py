"""Runs a program until standard input closes, which it does however our parent ends. Run as a script."""

import ctypes
import os
import signal
import subprocess
import sys
import threading

_PR_SET_PDEATHSIG = 1


def _die_with_guardian() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _end_when_input_closes(child: "subprocess.Popen[bytes]") -> None:
    os.read(0, 1)
    if sys.platform == "win32":
        child.kill()
    else:
        os.killpg(child.pid, signal.SIGKILL)  # the program may be a script that starts the real server


def main() -> int:
    posix = sys.platform != "win32"
    prepare = _die_with_guardian if posix else None
    child = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL, start_new_session=posix, preexec_fn=prepare)
    threading.Thread(target=_end_when_input_closes, args=(child,), daemon=True).start()
    return int(child.wait() != 0)


if __name__ == "__main__":
    sys.exit(main())
