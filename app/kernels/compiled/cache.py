"""Keeps compiled functions on disk, and compiles one again if its file is damaged or any kernel's source has changed.

numba's own cache checks only the file that defines a function, not those of the functions that it calls. It also
trusts whatever it reads, so a damaged file raises an error or runs as machine code.
"""

import hashlib
import os
import pickle
import shutil
import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.ccallback import CFunc
from numba.core.serialize import dumps

from draftscope.app.errors import DraftscopeError
from draftscope.app.storage.files import write_atomically

SOURCE_ROOT = Path(__file__).resolve().parent

_DIGEST_BYTES = 32
_KEPT_SECONDS = 30 * 24 * 3600  # for another version's kernels, which a second install may still use


@cache
def source_stamp(root: Path) -> str:
    """Narrower than `code_stamp`, because compiling is slow, and compiled code calls nothing outside this folder."""
    sources = [path.read_bytes() for path in sorted(root.glob("*.py"))]
    versions = (numba.__version__, llvmlite.__version__, np.__version__)
    return hashlib.sha256(repr((versions, sources)).encode()).hexdigest()[:16]


class _CheckedFiles:
    """In place of numba's index and data files: one file for each signature, which starts with its checksum."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._folder = Path(os.environ["NUMBA_CACHE_DIR"], f"draftscope-{source_stamp(SOURCE_ROOT)}")

    def _path(self, key: Hashable) -> Path:
        return self._folder / f"{self._name}.{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}.nbc"

    def load(self, key: Hashable) -> Any:
        with suppress(OSError):
            stored = self._path(key).read_bytes()
            if hashlib.sha256(stored[_DIGEST_BYTES:]).digest() == stored[:_DIGEST_BYTES]:
                return pickle.loads(stored[_DIGEST_BYTES:])
        return None

    def save(self, key: Hashable, compiled: Any) -> None:
        data = dumps(compiled)
        with suppress(OSError, DraftscopeError):  # an unwritable cache only means compiling again
            self._folder.mkdir(parents=True, exist_ok=True)
            write_atomically(self._path(key), hashlib.sha256(data).digest() + data)
            for other in self._folder.parent.glob(f"draftscope-{'[0-9a-f]' * 16}"):
                if time.time() - other.stat().st_mtime > _KEPT_SECONDS:
                    shutil.rmtree(other)


class KernelCache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _CheckedFiles(self._impl.filename_base)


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
    """For a function that only compiled code calls. It is cached as a part of its callers."""
    return numba.njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, **options)(function)
