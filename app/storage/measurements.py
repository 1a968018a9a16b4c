"""Timings of this machine that are taken once and then remembered."""

import hashlib
import os
import platform
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec
import psutil

from app.errors import DraftscopeError
from app.storage.files import write_atomically
from app.storage.paths import cache_folder

Timings = dict[str, float]

_BUSY_SHARE = 0.2
_GLANCE_S = 0.2


@cache
def processor_name() -> str:
    with suppress(OSError, KeyError):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        facts = {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}
        flags = facts["flags"].split()
        vectors = "AVX-512" if "avx512f" in flags else "AVX2" if "avx2" in flags else "no AVX2"
        return f"{facts['model name']} ({vectors})"
    return platform.processor() or platform.machine()


def _folder() -> Path:
    return cache_folder() / "measurements"


def _busy_meter() -> Callable[[], bool]:
    """The function tells whether other programs have kept the processor busy since this call."""

    def others_seconds() -> float:
        machine = psutil.cpu_times()
        return machine.user + machine.system - time.process_time()

    start, before = time.perf_counter(), others_seconds()
    cores = max(0.5, _BUSY_SHARE * (os.cpu_count() or 1))
    return lambda: others_seconds() - before > cores * max(_GLANCE_S, time.perf_counter() - start)


def _busy_now() -> bool:
    was_busy = _busy_meter()
    time.sleep(_GLANCE_S)
    return was_busy()


def _read(path: Path) -> Timings:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Timings)
    except (OSError, msgspec.DecodeError):
        return {}


def remembered(subject: str, measure: Callable[[], Timings]) -> Timings:
    """Timings taken on a busy machine can rank things wrongly, so they serve only until it is quiet."""
    key = f"{subject} on {processor_name()} x {os.cpu_count()}"
    name = hashlib.sha256(key.encode()).hexdigest()[:20]
    quiet, busy = _folder() / f"{name}.json", _folder() / f"{name}.busy.json"
    if timings := _read(quiet):
        return timings
    if (timings := _read(busy)) and _busy_now():
        return timings
    was_busy = _busy_meter()
    timings = measure()
    with suppress(OSError, DraftscopeError):  # an unwritable cache only means measuring again
        _folder().mkdir(parents=True, exist_ok=True)
        write_atomically(busy if was_busy() else quiet, msgspec.json.encode(timings))
    return timings


def forget_all() -> None:
    for path in _folder().glob("*.json"):
        path.unlink()
