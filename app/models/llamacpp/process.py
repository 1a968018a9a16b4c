"""The app's end of llama.cpp's process. An abort or a hang there costs one loaded model, and nothing else."""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from draftscope.app.errors import Cancelled, DraftscopeError
from draftscope.app.models.llamacpp.failures import explained
from draftscope.app.models.llamacpp.messages import Call, Reply

_ROOT = Path(__file__).resolve().parents[3]
_PROGRAM = (
    "import sys; sys.path.insert(0, sys.argv[1]); "
    "from draftscope.app.models.llamacpp.child.main import serve; serve(int(sys.argv[2]))"
)
# OpenMP's idle threads spin for milliseconds by default, on the cores that the other model's process needs next.
_SHORT_SPINS = {"GOMP_SPINCOUNT": "20000", "KMP_BLOCKTIME": "1"}
_HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}
_PIPE_BYTES = 1 << 20
_WATCH_S = 0.1
_PATIENCE_S = 1.5  # after Stop, for a pass to end by itself, which keeps the model loaded


def _end(process: "subprocess.Popen[bytes]", log: IO[bytes]) -> None:
    process.kill()
    process.wait()
    for stream in (process.stdin, process.stdout, log):
        with suppress(OSError):
            assert stream is not None
            stream.close()


def _watch(reference: Callable[[], "LlamaProcess | None"]) -> None:
    stopped_at = None
    while (child := reference()) and child.alive:
        stopped_at = (stopped_at or time.monotonic()) if child.owes_a_stop else None
        if stopped_at and time.monotonic() - stopped_at > _PATIENCE_S:
            child.interrupt()
        del child
        time.sleep(_WATCH_S)


class LlamaProcess:
    def __init__(self, name: str) -> None:
        self._name = name
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (closed with the process)
        spins = {} if "OMP_WAIT_POLICY" in os.environ else _SHORT_SPINS
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _PROGRAM, str(_ROOT), str(os.getpid())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=spins | _HUGE_PAGES | dict(os.environ) | {"GGML_NO_BACKTRACE": "1", "OPENBLAS_NUM_THREADS": "1"},
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        assert self._process.stdin is not None and self._process.stdout is not None
        self._calls = self._process.stdin
        self._replies = self._process.stdout
        if sys.platform == "linux":
            import fcntl

            with suppress(OSError):  # logits then cross in one piece
                fcntl.fcntl(self._replies, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        self.close = weakref.finalize(self, _end, self._process, self._log)
        self.cancelled = threading.Event()
        self.released: list[int] = []  # the garbage collector adds to it, from any thread
        self._busy = threading.Lock()
        threading.Thread(target=_watch, args=(weakref.ref(self),), name="llama-watch", daemon=True).start()

    @property
    def id(self) -> int:
        return self._process.pid

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    @property
    def owes_a_stop(self) -> bool:
        return self._busy.locked() and self.cancelled.is_set()

    def interrupt(self) -> None:
        self._process.kill()

    def call(self, handle: int, method: str, *arguments: Any, progress: Callable[[float], None] | None = None) -> Any:
        with self._busy:
            try:
                released = [self.released.pop() for _ in range(len(self.released))]
                self._calls.write(pickle.dumps(Call(handle, method, arguments, released), pickle.HIGHEST_PROTOCOL))
                self._calls.flush()
                reply: Reply = pickle.load(self._replies)
                while reply.kind == "progress":
                    if progress:
                        progress(reply.value)
                    reply = pickle.load(self._replies)
            except (OSError, EOFError, ValueError, pickle.UnpicklingError):
                raise self._death() from None
            except BaseException:
                self.close()  # its reply would be taken for the next call's
                raise
        if reply.kind == "failure":
            raise explained(self._name, reply.value)
        return reply.value

    def _death(self) -> BaseException:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        last_words = ""
        if not self._log.closed:
            self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 2000))
            last_words = self._log.read().decode(errors="replace").strip().rpartition("\n")[2].strip()
        self.close()
        if self.cancelled.is_set():
            return Cancelled()
        status = self._process.returncode
        if status == -getattr(signal, "SIGKILL", 0):
            cause = "it was killed, perhaps because memory ran out"
        elif status == -signal.SIGILL:
            cause = "it was built for another processor; install it again here"
        else:
            cause = last_words[-300:] or (status < 0 and signal.strsignal(-status)) or f"exit status {status}"
        return DraftscopeError(f"llama.cpp stopped while it ran {self._name} ({cause}). The next run loads it again.")
