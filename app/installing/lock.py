"""One install at a time. The system frees the lock however its holder ends. This file also runs on Python 3.8."""

from __future__ import annotations

import errno
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

WAITING = "Waiting for another install to finish"

_RETRY_S = 0.2


def _taken(descriptor: int) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return error.errno not in (errno.EACCES, errno.EAGAIN)  # a network drive may have no locks at all
    return True


@contextmanager
def locked(path: Path) -> Iterator[None]:
    with path.open("ab") as file:
        if not _taken(file.fileno()):
            print(WAITING, file=sys.stderr, flush=True)
            while not _taken(file.fileno()):
                time.sleep(_RETRY_S)
        yield
