"""What loads and calls a user's drafter file, in a process of its own."""

import faulthandler
import importlib
import inspect
import operator
import os
import pickle
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from draftscope.app.errors import BadInputError
from draftscope.app.progress import Monitor

_OWN_CODE = Path(__file__).parents[2]


class WrongResultError(Exception):
    """The file ran, but doesn't do what a drafter must."""


class DrafterFile:
    def __init__(self, monitor: Monitor) -> None:
        faulthandler.enable()  # so that a crash shows the user's line
        self._tokenizer: Any = None
        self._wants_tokenizer = False
        self._search_path: list[str] = [*sys.path]
        self._libraries = set(sys.modules)
        self._draft: Any = None

    def load(self, path: str, source: str, search_path: list[str], vocabulary_size: int) -> bool:
        """Runs the file and its neighbours afresh. Gives whether its function takes a tokenizer."""
        self._path = Path(path)
        self._folder = self._path.resolve().parent
        self._size = vocabulary_size
        # After the libraries, so that a neighbour such as tokenize.py can't break them.
        sys.path[:] = [*self._search_path, str(self._folder), *search_path]
        self._forget_neighbours()
        sys.dont_write_bytecode = True  # a stale .pyc would hide a quick edit to a neighbour
        module = sys.modules["draftscope_custom_drafter"] = ModuleType("draftscope_custom_drafter")
        module.__file__ = str(self._path)
        with self._explaining():
            exec(compile(source, str(self._path), "exec"), module.__dict__)
            self._draft = getattr(module, "draft", None)
            if not callable(self._draft):
                raise WrongResultError(f"{self._path.name} has no function draft(token_ids, k).")
            self._wants_tokenizer = "tokenizer" in inspect.signature(self._draft).parameters
        return self._wants_tokenizer

    def _forget_neighbours(self) -> None:
        """Unloads the user's modules. Only new ones are looked at, since transformers brings thousands."""
        for name in sys.modules.keys() - self._libraries:
            origin = inspect.getattr_static(sys.modules[name], "__file__", None)
            if isinstance(origin, str) and self._is_users(origin):
                del sys.modules[name]
            else:
                self._libraries.add(name)
        importlib.invalidate_caches()

    def take_tokenizer(self, pickled: bytes) -> None:
        with self._explaining():
            self._tokenizer = pickle.loads(pickled)

    def draft(self, tokens: list[int], k: int) -> list[int]:
        with self._explaining():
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
        """Whether it is the file itself or one beside it, and not a library or this app that is kept there."""
        path = Path(filename)
        if path == self._path:
            return True
        is_library = "site-packages" in path.parts or path.is_relative_to(Path(os.__file__).parent)
        return path.is_relative_to(self._folder) and not is_library and not path.is_relative_to(_OWN_CODE)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            failure = BadInputError(self._explain(error))
            failure.add_note(traceback.format_exc())  # for the log
            raise failure from None

    def _explain(self, error: BaseException) -> str:
        if isinstance(error, WrongResultError):
            return str(error)
        places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
        message = str(error)
        if isinstance(error, SyntaxError):
            places.append((error.filename or "", error.lineno))
            message = error.msg
        own = [f"{Path(filename).name}, line {line}" for filename, line in places if line and self._is_users(filename)]
        return f"{own[-1] if own else self._path.name}: {type(error).__name__}: {message}"
