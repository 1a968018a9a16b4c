"""The app's end of llama.cpp's process. An abort or a hang there costs one loaded model, and nothing else."""

import os
import signal
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from draftscope.app.errors import DraftscopeError
from draftscope.app.models.llamacpp.failures import explained
from draftscope.app.models.llamacpp.messages import LlamaError
from draftscope.app.processes.child import ProcessFailedError
from draftscope.app.processes.python import PythonProcess

_SERVICE = "draftscope.app.models.llamacpp.child.service:LlamaService"
# OpenMP's idle threads spin for milliseconds by default, on the cores that the other model's process needs next.
_SHORT_SPINS = {"GOMP_SPINCOUNT": "20000", "KMP_BLOCKTIME": "1"}
_HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}
_FIXED = {"GGML_NO_BACKTRACE": "1", "OPENBLAS_NUM_THREADS": "1"}
_STOP_SECONDS = 1.5  # for a pass to end by itself, which keeps the model loaded


def _cause(error: ProcessFailedError) -> str:
    if error.status == -signal.SIGILL:
        return "it was built for another processor; install it again here"
    return error.last_line if error.last_line and not error.was_killed else f"it {error.cause}"


class LlamaProcess(PythonProcess):
    def __init__(self, name: str) -> None:
        self._name = name
        self.released: list[int] = []  # handles of KV caches; the garbage collector adds to it, from any thread
        spins = {} if "OMP_WAIT_POLICY" in os.environ else _SHORT_SPINS
        super().__init__(_SERVICE, spins | _HUGE_PAGES | dict(os.environ) | _FIXED, stop_seconds=_STOP_SECONDS)

    def call(
        self, handle: int, method: str, *arguments: Any, progress: Callable[[float], None] = lambda fraction: None
    ) -> Any:
        """Calls a method of the weights or of a KV cache."""
        released = []
        with suppress(IndexError):  # another thread's call took the last
            while self.released:
                released.append(self.released.pop())
        try:
            return self.invoke(
                "call", handle, method, arguments, released, listener=lambda report: progress(report.fraction or 0.0)
            )
        except LlamaError as error:
            raise explained(self._name, str(error)) from None
        except ProcessFailedError as error:
            raise DraftscopeError(
                f"llama.cpp stopped while it ran {self._name} ({_cause(error)}). The next run loads it again."
            ) from None
