"""The process that runs a user's drafter file. It is started as a script, and imports nothing of the app.

Requests and replies are pickles on standard input and output.
A reply is ("ok", value) or ("error", message, traceback).
"""

import ctypes
import faulthandler
import importlib
import inspect
import operator
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from types import ModuleType
from typing import Any, BinaryIO

GREETING = b"draftscope drafter\n"  # whatever comes before it was printed while Python started
EXIT_SECONDS = 2.0

_PR_SET_PDEATHSIG = 1


class WrongResultError(Exception):
    pass


class DrafterFile:
    def __init__(self, path: str, vocabulary_size: int) -> None:
        self._path = Path(path)
        self._size = vocabulary_size
        self._folder = self._path.resolve().parent
        self._tokenizer: Any = None
        self._wants_tokenizer = False
        self._search_path: list[str] = [*sys.path]
        self._libraries = set(sys.modules)
        self._draft: Any = None

    def load(self, source: str, search_path: list[str]) -> bool:
        """Runs the file and its neighbours afresh. Gives whether its function takes a tokenizer."""
        # After the libraries, so that a neighbour such as tokenize.py can't break them.
        sys.path[:] = [*self._search_path, str(self._folder), *search_path]
        self._forget_neighbours()
        sys.dont_write_bytecode = True  # a stale .pyc would hide a quick edit to a neighbour
        module = sys.modules["draftscope_custom_drafter"] = ModuleType("draftscope_custom_drafter")
        module.__file__ = str(self._path)
        exec(compile(source, str(self._path), "exec"), module.__dict__)
        self._draft = getattr(module, "draft", None)
        if not callable(self._draft):
            raise WrongResultError(f"{self._path.name} has no function draft(token_ids, k).")
        self._wants_tokenizer = "tokenizer" in inspect.signature(self._draft).parameters
        return self._wants_tokenizer

    def _forget_neighbours(self) -> None:
        """Only new modules are looked at, since there are thousands once transformers is imported."""
        for name in sys.modules.keys() - self._libraries:
            origin = inspect.getattr_static(sys.modules[name], "__file__", None)
            if isinstance(origin, str) and self._is_users(origin):
                del sys.modules[name]
            else:
                self._libraries.add(name)
        importlib.invalidate_caches()

    def take_tokenizer(self, pickled: bytes) -> None:
        self._tokenizer = pickle.loads(pickled)

    def draft(self, tokens: list[int], k: int) -> list[int]:
        guesses = self._draft(tokens, k, **({"tokenizer": self._tokenizer} if self._wants_tokenizer else {}))
        if hasattr(guesses, "tolist"):  # an array or a tensor
            guesses = guesses.tolist()
        if not isinstance(guesses, list | tuple | range):
            raise self._complaint(f"{type(guesses).__name__}, not a list of token ids")
        return [self._checked(guess) for guess in guesses[:k]]

    def _checked(self, guess: Any) -> int:
        try:
            token = None if isinstance(guess, bool) else int(operator.index(guess))
        except TypeError:
            token = None
        if token is None:
            raise self._complaint(f"a list that holds a {type(guess).__name__}, not only whole numbers")
        if not 0 <= token < self._size:
            raise self._complaint(f"the id {token}, outside the vocabulary of 0 to {self._size - 1}")
        return token

    def _complaint(self, returned: str) -> WrongResultError:
        code = getattr(self._draft, "__code__", None)
        where = f"{Path(code.co_filename).name}, line {code.co_firstlineno}" if code else self._path.name
        return WrongResultError(f"{where}: draft() returned {returned}.")

    def _is_users(self, filename: str) -> bool:
        """The file itself or one beside it, but not a library in an environment that is kept there."""
        path = Path(filename)
        if path == self._path:
            return True
        is_library = "site-packages" in path.parts or path.is_relative_to(Path(os.__file__).parent)
        return path.is_relative_to(self._folder) and not is_library and filename != __file__

    def explain(self, error: BaseException) -> str:
        if isinstance(error, WrongResultError):
            return str(error)
        places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
        message = str(error)
        if isinstance(error, SyntaxError):
            places.append((error.filename or "", error.lineno))
            message = error.msg
        own = [f"{Path(filename).name}, line {line}" for filename, line in places if line and self._is_users(filename)]
        return f"{own[-1] if own else self._path.name}: {type(error).__name__}: {message}"


def _take_pipes() -> tuple[BinaryIO, BinaryIO]:
    """From here on, whatever the user's code or a C library prints goes to standard error."""
    requests = os.fdopen(os.dup(0), "rb")
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return requests, replies


def _requests(pipe: BinaryIO) -> Iterator[Any]:
    """Read on a thread of their own, so that the app's end is noticed even while the user's code runs."""
    waiting: SimpleQueue[Any] = SimpleQueue()

    def read() -> None:
        with suppress(EOFError, OSError, pickle.UnpicklingError):
            while True:
                waiting.put(pickle.load(pipe))
        waiting.put(None)
        time.sleep(EXIT_SECONDS)
        os._exit(1)

    threading.Thread(target=read, daemon=True).start()
    return iter(waiting.get, None)


def main() -> None:
    if sys.platform == "linux":  # this also ends code that never lets another thread run
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
    faulthandler.enable()
    requests, replies = _take_pipes()
    drafter = DrafterFile(sys.argv[1], int(sys.argv[2]))
    replies.write(GREETING)
    for name, *arguments in _requests(requests):
        method: Callable[..., Any] = getattr(drafter, name)
        try:
            reply: tuple[Any, ...] = ("ok", method(*arguments))
        except BaseException as error:
            reply = ("error", drafter.explain(error), traceback.format_exc())
        sys.stderr.flush()
        pickle.dump(reply, replies)
        replies.flush()


if __name__ == "__main__":
    main()
