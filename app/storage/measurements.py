"""Timings of this machine that are taken once, and remembered until the code or a library changes."""

import math
import os
import platform
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from itertools import pairwise
from pathlib import Path

import psutil

from draftscope.app.storage.cache import CacheEntry, DiskCache, forget_entries
from draftscope.app.storage.paths import cache_folder

Timings = dict[str, float]

PROBED = "kernel probe"  # for `taken`

under_way = threading.Event()  # so that the window can hold still meanwhile

_BUSY_SHARE = 0.2
_STIRRING_SHARE = 0.05  # that is enough to disturb a process of low priority
_PATIENCE_WINDOWS = 300
_ATTEMPTS = 4
_BUSY_STATES = ("user", "nice", "system", "irq", "softirq", "steal")
_FEWEST_CORES = 2.5  # that the share is taken of
_GLANCE_S = 0.2
_WINDOW_S = 1.0  # an average over a whole measurement would hide a burst


@cache
def processor_name() -> str:
    with suppress(OSError, KeyError):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        facts = {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}
        flags = facts["flags"].split()
        vectors = "AVX-512" if "avx512f" in flags else "AVX2" if "avx2" in flags else "no AVX2"
        return f"{facts['model name']} ({vectors})"
    return platform.processor() or platform.machine()


def measurements_folder() -> Path:
    return cache_folder() / "measurements"


def _usable_cores() -> list[int]:
    with suppress(AttributeError, psutil.Error):  # macOS has no affinity
        return psutil.Process().cpu_affinity()
    return list(range(os.cpu_count() or 1))


def _own_seconds() -> float:
    """The processor time of the app and its children, in which models can run. Ended ones count with their parents."""
    app = psutil.Process()
    seconds = time.process_time() + sum(app.cpu_times()[2:4])
    for child in app.children(recursive=True):
        with suppress(psutil.Error):
            seconds += sum(child.cpu_times()[:4])
    return seconds


def _others_seconds(cores: list[int]) -> float:
    """The time that these cores have given to other programs, niced ones and other virtual machines included."""
    times = [each for index, each in enumerate(psutil.cpu_times(percpu=True)) if index in cores]
    return float(sum(getattr(each, state, 0.0) for each in times for state in _BUSY_STATES)) - _own_seconds()


def _busy_meter(share: float = _BUSY_SHARE) -> Callable[[], bool]:
    """Gives a function, to be called once, that tells whether other programs were busy in any second since."""
    cores = _usable_cores()
    ended = threading.Event()
    samples = [(time.perf_counter(), _others_seconds(cores))]

    def sample() -> None:
        while not ended.wait(_WINDOW_S):
            samples.append((time.perf_counter(), _others_seconds(cores)))

    def was_busy() -> bool:
        ended.set()
        sampler.join()
        samples.append((time.perf_counter(), _others_seconds(cores)))
        limit = share * max(_FEWEST_CORES, len(cores))
        return any(
            after - before > limit * max(_GLANCE_S, end - start) for (start, before), (end, after) in pairwise(samples)
        )

    sampler = threading.Thread(target=sample, daemon=True)
    sampler.start()
    return was_busy


def _busy_now() -> bool:
    was_busy = _busy_meter()
    time.sleep(_GLANCE_S)
    return was_busy()


def _entry(subject: str, machine: str) -> CacheEntry[Timings]:
    key = (subject, processor_name(), os.cpu_count())
    return DiskCache(measurements_folder(), Timings).entry((key, machine))


def remembered(subject: str, measure: Callable[[], Timings], trusted_days: float = math.inf) -> Timings:
    """The timings of a subject: those on disk, or else what `measure` gives.

    Timings taken on a busy machine can rank things wrongly, so they serve only until it is quiet. So do old ones.
    """
    quiet = _entry(subject, "quiet")
    busy = _entry(subject, "busy")
    trusted = quiet.read()
    if trusted and quiet.age_in_days() <= trusted_days:
        return trusted
    if (timings := trusted or busy.read()) and _busy_now():
        return timings
    was_busy = _busy_meter()
    under_way.set()
    try:
        timings = measure()
    finally:
        under_way.clear()
        disturbed = was_busy()
    entry = busy if disturbed else quiet
    entry.write(timings)
    return trusted if trusted and disturbed else timings


def remember_when_quiet(subject: str, measure: Callable[[], Timings]) -> bool:
    """Takes timings ahead for `remembered`, at a low priority. Says whether they are there now.

    It waits until next to nothing else runs, the app's own window included, and drops any that something disturbed.
    """
    entry = _entry(subject, "quiet")
    attempts = 0
    for _ in range(_PATIENCE_WINDOWS):
        if entry.read() or attempts == _ATTEMPTS:
            break
        was_busy = _busy_meter(_STIRRING_SHARE)
        time.sleep(_WINDOW_S)
        if not was_busy():
            attempts += 1
            was_busy = _busy_meter(_STIRRING_SHARE)
            timings = measure()
            if not was_busy():
                entry.write(timings)
    return bool(entry.read())


def forget_all() -> None:
    """Forgets the timings, and the device check's verdicts, which are kept with them."""
    forget_entries(measurements_folder())


def taken(what: object) -> CacheEntry[bool]:
    """A note that some timings are there, for whoever can't name their subject without loading a model."""
    return DiskCache(measurements_folder(), bool).entry((what, processor_name(), os.cpu_count()))
