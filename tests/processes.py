"""Waiting for what other processes do."""

import time
from contextlib import suppress

import psutil


def eventually(condition):
    for _ in range(3000):
        with suppress(OSError, ValueError):
            if value := condition():
                return value
        time.sleep(0.01)
    return None


def has_ended(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True
