"""Memory for packed weights, in huge pages where the system has them. Small pages slow a sweep down."""

import threading
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from draftscope.app.kernels.compiled.instructions import LINE_BYTES

Array = np.ndarray[Any, Any]

_HUGE_PAGE_BYTES = 2 << 20
_SLAB_BYTES = 32 << 20


class _Slabs:
    """An allocator in which small matrices share a slab, freed with the last of them. numpy asks for the huge pages."""

    def __init__(self) -> None:
        self._lock, self._used = threading.Lock(), 0
        self._latest: Callable[[], Array | None] = lambda: None

    def take(self, size: int) -> Array:
        with self._lock:
            slab = self._latest()
            if slab is None or self._used + size > len(slab):
                slab = np.empty(max(size, _SLAB_BYTES) + _HUGE_PAGE_BYTES, np.uint8)
                self._latest, self._used = weakref.ref(slab), -slab.ctypes.data % _HUGE_PAGE_BYTES
            start = self._used
            self._used += size + -size % LINE_BYTES
            return slab[start : start + size]


allocate = _Slabs().take
