"""A pass as a list of compiled steps, cut into tasks that threads take in turn.

The threads start once for the whole pass, and one that is slowed down simply takes fewer tasks. A task waits only
for tasks that a running thread already has, so any number of threads will finish.

A step is a function `(arguments, context, first, last)`, compiled by itself and called by address: linked into one
function, each would be compiled again for every caller. `arguments[0]` is the step's own tuple, `context[0]` is
the pass's, and `share` turns the other two into the task's part of the work. Steps hand over their results in the
workspace, which has a row for each token and named `Columns`.
"""

import ctypes
import struct
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numba import prange, typeof, types

from draftscope.app.kernels.compiled.cache import cached_cfunc, cached_njit, helper
from draftscope.app.kernels.compiled.instructions import (
    LINE_BYTES,
    call_address,
    fetch_and_increment,
    load_acquire,
    prefetch,
)
from draftscope.app.kernels.compiled.memory import Array
from draftscope.app.kernels.compiled.threads import LAUNCH, thread_count

_WHOLE = 1 << 30
_LINE = LINE_BYTES // 4
_MOST_ROW_TASKS = 8  # for few rows most are empty, and each still takes a turn
_LEAST_TASK_BYTES = 32 << 10
_PREFETCHED_LINES = 1024
_SPINS_BEFORE_YIELDING = 200_000  # by then, the awaited thread may be waiting for this core
_KEPT_WORKSPACE_BYTES = 64 << 20
_FUNCTION, _ARGUMENTS, _FIRST, _LAST, _AFTER, _WEIGHTS, _NEXT_FUNCTION, _NEXT_ARGUMENTS = range(8)

if sys.platform == "win32":
    _yield_core = ctypes.windll.kernel32.SwitchToThread
else:
    _yield_core = ctypes.CDLL(None).sched_yield
_YIELD_CORE = ctypes.cast(_yield_core, ctypes.c_void_p).value


class Columns(NamedTuple):
    start: int
    stop: int

    def of(self, workspace: Array) -> Array:
        return workspace[:, self.start : self.stop]


class PassContext(NamedTuple):
    """What every step is told of its pass. A pass's context may have further fields after this one."""

    workspace: Array


WORKSPACE_ONLY = PassContext(np.empty((1, 1), np.float32))


@helper
def share(count: int, first: int, last: int) -> tuple[int, int]:
    return count * first // _WHOLE, count * last // _WHOLE


@helper
def _work(tasks: Array, end: int, counters: Array, context: int, yield_core: int) -> None:
    taken, done = counters[0], counters[1]
    index = fetch_and_increment(taken)
    while index < end:
        task, spins = tasks[index], 0
        while load_acquire(done) < task[_AFTER]:
            if spins < _PREFETCHED_LINES and task[_WEIGHTS]:  # memory need not stand idle between two matrices
                prefetch(task[_WEIGHTS] + spins * LINE_BYTES)
            elif spins > _SPINS_BEFORE_YIELDING:
                call_address(yield_core, ())
            spins += 1
        call_address(task[_FUNCTION], (task[_ARGUMENTS], context, task[_FIRST], task[_LAST]))
        if task[_NEXT_FUNCTION]:
            call_address(task[_NEXT_FUNCTION], (task[_NEXT_ARGUMENTS], context, task[_FIRST], task[_LAST]))
        fetch_and_increment(done)
        index = fetch_and_increment(taken)


@cached_njit(parallel=True)
def _run(tasks: Array, end: int, counters: Array, context: int, yield_core: int, threads: int) -> None:
    for _ in prange(threads):
        _work(tasks, end, counters, context, yield_core)


def _words(value: Any) -> list[int]:
    """A tuple of arrays and numbers, as numba lays it out in memory. The arrays are only borrowed."""
    if isinstance(value, np.ndarray):
        return [0, 0, value.size, value.itemsize, value.ctypes.data, *value.shape, *value.strides]
    if isinstance(value, tuple):
        return [word for field in value for word in _words(field)]
    return [struct.unpack("q", struct.pack("d", value))[0] if isinstance(value, float) else value]


def _shrinking_cuts(panels: Array, threads: int) -> list[int]:
    """Where to cut the panels into tasks.

    Long runs read fastest, and short ones at the end let the threads finish together.
    """
    count, cuts = len(panels), [0]
    least = max(1, min(_LEAST_TASK_BYTES // panels[0].nbytes, -(-count // threads)))
    while (left := count - cuts[-1]) > 0:
        size = max(least, left // (2 * threads - 1))
        cuts.append(count if left < size + least // 2 else cuts[-1] + size)
    return cuts


class _Step(NamedTuple):
    function: int
    arguments: tuple[Any, ...]  # keeps alive what `words` points to
    words: Array
    panels: Array | None
    tasks_per_thread: int

    @property
    def by_rows(self) -> bool:
        return self.panels is None and not self.tasks_per_thread


def _parts(step: _Step, threads: int) -> Iterator[tuple[int, int, int]]:
    """Where each task's share of the step begins and ends, and the address of its weights."""
    panels = step.panels
    count = step.tasks_per_thread * threads or min(threads, _MOST_ROW_TASKS)
    cuts: Sequence[int] = range(count + 1) if panels is None else _shrinking_cuts(panels, threads)
    weights, size = (0, 0) if panels is None else (panels.ctypes.data, panels.strides[0])
    for first, last in pairwise(cuts):
        yield -(-first * _WHOLE // cuts[-1]), -(-last * _WHOLE // cuts[-1]), weights + first * size


class KernelPlan:
    """The compiled steps of a pass, and the workspace that they share."""

    _kept = np.empty(0, np.float32)  # one workspace serves all plans, since only one runs at a time

    def __init__(self) -> None:
        self._steps: list[_Step] = []
        self._width = 0
        self._tasks: dict[int, tuple[Array, list[int]]] = {}

    def __len__(self) -> int:
        return len(self._steps)

    def columns(self, count: int) -> Columns:
        start = self._width
        self._width += count + -count % _LINE
        return Columns(start, start + count)

    def add(
        self,
        function: Callable[..., None],
        arguments: tuple[Any, ...],
        context: tuple[Any, ...] = WORKSPACE_ONLY,
        panels: Array | None = None,
        tasks_per_thread: int = 0,
    ) -> None:
        """Adds a step.

        `context` is an example of what the step reads. The work is cut by `panels`, into so many equal parts for
        each thread, or else by rows. Of two steps by rows, the second runs along with the first, while the row is in
        that thread's cache.
        """
        pointers = (types.CPointer(typeof(each)) for each in (arguments, context))
        address = cached_cfunc(function, *pointers, types.int64, types.int64).address
        self._steps.append(_Step(address, arguments, np.array(_words(arguments), np.int64), panels, tasks_per_thread))

    def _cut(self, threads: int) -> tuple[Array, list[int]]:
        """The tasks, and where each step's begin."""
        tasks: list[list[int]] = []
        starts = [0]
        open_tasks: list[list[int]] = []  # those of the last step, if the next can run along with it
        for step in self._steps:
            call = [step.function, step.words.ctypes.data]
            if step.by_rows and open_tasks:
                for task in open_tasks:
                    task[_NEXT_FUNCTION:] = call
                open_tasks = []
            else:
                own = [[*call, *span, starts[-1], weights, 0, 0] for *span, weights in _parts(step, threads)]
                tasks += own
                open_tasks = own if step.by_rows else []
            starts.append(len(tasks))
        return np.array(tasks, np.int64), starts

    @contextmanager
    def workspace(self, rows: int, unused: Columns | None = None) -> Iterator[Array]:
        """Lends the workspace. `run` is called within this, and the results are copied out before it ends.

        The columns from `unused` on are left out, and no step that needs them may run.
        """
        # Rows a power of two apart would all fight over one set of the processor's cache.
        width = (self._width if unused is None else unused.start) | _LINE
        size = rows * width
        with LAUNCH:
            memory = KernelPlan._kept
            if len(memory) < size:
                memory = np.empty(size + _LINE, np.float32)
                memory = memory[-memory.ctypes.data % LINE_BYTES // 4 :]
                if memory.nbytes <= _KEPT_WORKSPACE_BYTES:
                    KernelPlan._kept = memory
            yield memory[:size].reshape(rows, width)

    def run(self, context: tuple[Any, ...], first_step: int = 0, end_step: int = -1) -> None:
        threads = thread_count()
        if threads not in self._tasks:
            self._tasks[threads] = self._cut(threads)
        tasks, starts = self._tasks[threads]
        words = np.array(_words(context), np.int64)
        counters = np.full((2, 2 * _LINE), starts[first_step], np.int64)  # far apart, in cache lines of their own
        _run(tasks, starts[end_step], counters, words.ctypes.data, _YIELD_CORE, threads)
