"""Keeps compiled functions on disk, and compiles one again if its file is damaged or any kernel's source has changed.

numba's own cache checks only the file that defines a function, not those of the functions that it calls. It also
trusts whatever it reads, so a damaged file raises an error or runs as machine code.

A function that one process is compiling is locked, so that another can take the result instead of compiling it too.
"""

import os
import pickle
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import llvmlite
import numba
import numpy as np
from filelock import FileLock, Timeout
from numba.core.caching import FunctionCache
from numba.core.ccallback import CFunc
from numba.core.registry import cpu_target
from numba.core.serialize import dumps

from draftscope.app.kernels import compiling
from draftscope.app.storage.cache import CacheEntry, DiskCache
from draftscope.app.storage.provenance import source_stamp

SOURCE_ROOT = Path(__file__).resolve().parent

_PATIENCE_S = 4.0  # with another process, whose priority may be low
_waits = ContextVar("waits", default=True)
_listed = ContextVar[dict[Hashable, Callable[[], object]] | None]("listed", default=None)


class _BusyError(Exception):
    """Another process is compiling the function."""


@cache
def _kernels_stamp(root: Path) -> str:
    """A stamp of this folder alone, because compiling is slow, and compiled code calls nothing outside it."""
    return source_stamp(root, (numba.__version__, llvmlite.__version__, np.__version__))


class _Signatures:
    """The disk cache in place of numba's index and data files, with an entry for each signature of a function."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._cache = DiskCache(Path(os.environ["NUMBA_CACHE_DIR"]), bytes, _kernels_stamp(SOURCE_ROOT))

    def entry(self, key: Hashable) -> CacheEntry[bytes]:
        return self._cache.entry((self._name, key))

    def load(self, key: Hashable) -> Any:
        stored = self.entry(key).read()
        return pickle.loads(stored) if stored else None

    def save(self, key: Hashable, compiled: Any) -> None:
        self.entry(key).write(dumps(compiled))


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    with ExitStack() as held:
        with suppress(OSError, NotImplementedError):  # without the lock, the work is only done twice
            try:
                held.enter_context(FileLock(path, timeout=_PATIENCE_S if _waits.get() else 0))
            except Timeout:
                if not _waits.get():
                    raise _BusyError from None
        yield


class KernelCache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _Signatures(self._impl.filename_base)

    def load_or_compile(self, compile_: Callable[[Any], Any], signature: Any) -> Any:
        """`compile_` is numba's, which looks into this cache first."""
        entry = self._cache_file.entry(self._index_key(signature, cpu_target.target_context.codegen()))
        if entry.read():
            return compile_(signature)
        with compiling.announced(), _locked(entry.path.with_suffix(".lock")):
            return compile_(signature)


def cached_njit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """numba's njit(nogil=True, cache=True), with this cache."""

    def decorate(function: Callable[..., Any]) -> Any:
        dispatcher = numba.njit(nogil=True, **options)(function)
        dispatcher._cache = KernelCache(function)
        dispatcher.compile = partial(dispatcher._cache.load_or_compile, dispatcher.compile)
        return dispatcher

    return decorate


@cache
def _cfunc(function: Callable[..., None], *parameters: Any) -> Any:
    compiled: Any = CFunc(function, (parameters, numba.types.void), {}, {"error_model": "numpy"})
    compiled._cache = KernelCache(function)
    compiled._cache.load_or_compile(lambda signature: compiled.compile(), compiled._sig)
    return compiled


def cached_cfunc(function: Callable[..., None], *parameters: Any) -> Any:
    """numba's cfunc(cache=True), with this cache. It stays in memory, so its address stays good."""
    if (listed := _listed.get()) is None:
        return _cfunc(function, *parameters)
    listed[function, parameters] = partial(_cfunc, function, *parameters)
    return SimpleNamespace(address=0)


def cfuncs_of(build: Callable[[], object]) -> list[Callable[[], object]]:
    """A call that compiles each cfunc that `build` asks for. It gets none of them, so it must run nothing."""
    listed: dict[Hashable, Callable[[], object]] = {}
    token = _listed.set(listed)
    try:
        build()
    finally:
        _listed.reset(token)
    return list(listed.values())


def call_unless_busy(call: Callable[[], object]) -> bool:
    """Makes a call, but gives up on it if it needs a function that another process is compiling."""
    token = _waits.set(False)
    try:
        call()
    except _BusyError:
        return False
    finally:
        _waits.reset(token)
    return True


def helper(function: Callable[..., Any], **options: Any) -> Any:
    """Compiles a function that only compiled code calls. It is cached as a part of its callers."""
    return numba.njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, **options)(function)
