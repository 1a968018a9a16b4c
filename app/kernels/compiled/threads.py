"""numba's thread pool, held to torch's thread count, which follows OMP_NUM_THREADS."""

import threading

import numba
import torch


def _start_pool() -> None:
    """Starts numba's pool, which cached code takes for granted, and restores the thread count that this overwrites."""
    threads = torch.get_num_threads()
    numba.get_num_threads()
    if torch.get_num_threads() != threads:
        torch.set_num_threads(threads)


def thread_count() -> int:
    return min(torch.get_num_threads(), int(numba.config.NUMBA_NUM_THREADS))


class _Launch:
    """Wraps every call of compiled code. numba's fallback pool aborts the process if two threads enter it at once."""

    def __init__(self) -> None:
        self._lock, self._this_thread = threading.Lock(), threading.local()
        _start_pool()

    def __enter__(self) -> None:
        threads = thread_count()
        if getattr(self._this_thread, "threads", None) != threads:  # numba keeps a count for each calling thread
            numba.set_num_threads(threads)
            self._this_thread.threads = threads
        self._lock.acquire()

    def __exit__(self, *error: object) -> None:
        self._lock.release()


LAUNCH = _Launch()
