"""Keeps compiled functions on disk, and compiles one again if its file is damaged or any kernel's source has changed.

numba's own cache checks only the file that defines a function, not those of the functions that it calls. It also
trusts whatever it reads, so a damaged file raises an error or runs as machine code.
"""

import os
import pickle
from collections.abc import Callable, Hashable
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.ccallback import CFunc
from numba.core.serialize import dumps

from draftscope.app.storage.cache import CacheEntry, DiskCache
from draftscope.app.storage.provenance import source_stamp

SOURCE_ROOT = Path(__file__).resolve().parent


@cache
def _kernels_stamp(root: Path) -> str:
    """A stamp of this folder alone, because compiling is slow, and compiled code calls nothing outside it."""
    return source_stamp(root, (numba.__version__, llvmlite.__version__, np.__version__))


class _Signatures:
    """The disk cache in place of numba's index and data files, with an entry for each signature of a function."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._cache = DiskCache(Path(os.environ["NUMBA_CACHE_DIR"]), bytes, _kernels_stamp(SOURCE_ROOT))

    def _entry(self, key: Hashable) -> CacheEntry[bytes]:
        return self._cache.entry((self._name, key))

    def load(self, key: Hashable) -> Any:
        stored = self._entry(key).read()
        return pickle.loads(stored) if stored else None

    def save(self, key: Hashable, compiled: Any) -> None:
        self._entry(key).write(dumps(compiled))


class KernelCache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _Signatures(self._impl.filename_base)


def cached_njit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """numba's njit(nogil=True, cache=True), with this cache."""

    def decorate(function: Callable[..., Any]) -> Any:
        dispatcher = numba.njit(nogil=True, **options)(function)
        dispatcher._cache = KernelCache(function)
        return dispatcher

    return decorate


@cache
def cached_cfunc(function: Callable[..., None], *parameters: Any) -> Any:
    """numba's cfunc(cache=True), with this cache. It stays in memory, so its address stays good."""
    compiled: Any = CFunc(function, (parameters, numba.types.void), {}, {"error_model": "numpy"})
    compiled._cache = KernelCache(function)
    compiled.compile()
    return compiled


def helper(function: Callable[..., Any], **options: Any) -> Any:
    """Compiles a function that only compiled code calls. It is cached as a part of its callers."""
    return numba.njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, **options)(function)
