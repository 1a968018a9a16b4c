"""Tells whoever listens when a kernel has to be compiled, which any load or pass can come to. Needs no compiler."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

ACTIVITY = "Compiling the kernels for this machine"

_listeners: list[Callable[[int], None]] = []


@contextmanager
def heard_by(listener: Callable[[int], None]) -> Iterator[None]:
    """The listener is told 1 before each kernel and -1 after it, on the thread that needs the kernel."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


@contextmanager
def announced() -> Iterator[None]:
    listeners = tuple(_listeners)
    for listener in listeners:
        listener(1)
    try:
        yield
    finally:
        for listener in listeners:
            listener(-1)
