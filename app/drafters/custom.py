"""The user's own drafter: a Python file with a function draft(token_ids, k)."""

import inspect
import operator
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from types import ModuleType
from typing import Any

from app.decoding.depth import Budget
from app.decoding.nodes import Node
from app.decoding.protocols import Drafter
from app.drafters.kind import DrafterKind
from app.errors import BadInputError
from app.settings.schema import DECLARED
from app.storage.files import MEGABYTE, read_text

_UNKNOWN_CONFIDENCE = 0.6


@contextmanager
def _users_code(path: Path) -> Iterator[None]:
    try:
        with redirect_stdout(sys.stderr):  # their print() must not get into `run --json`
            yield
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        in_source = isinstance(error, SyntaxError) and error.filename == str(path)
        line = error.lineno if isinstance(error, SyntaxError) and in_source else lines[-1] if lines else None
        message = error.msg if isinstance(error, SyntaxError) else str(error)
        where = f"{path.name}, line {line}" if line else path.name
        raise BadInputError(f"{where}: {type(error).__name__}: {message}") from error


def load_function(path: Path) -> Callable[..., Any]:
    """Runs the file afresh. Importing it would bring back a cached copy after an edit."""
    source = read_text(path, MEGABYTE, "drafter file")
    module = sys.modules["draftscope_custom_drafter"] = ModuleType("draftscope_custom_drafter")
    module.__file__ = str(path)
    with _users_code(path):
        exec(compile(source, str(path), "exec"), module.__dict__)
    function: Callable[..., Any] | None = getattr(module, "draft", None)
    if not callable(function):
        raise BadInputError(f"{path.name} has no function draft(token_ids, k).")
    return function


class CustomDrafter(Drafter):
    def __init__(self, path: Path, tokenizer: object, vocabulary_size: int) -> None:
        self._path, self._size = path, vocabulary_size
        self._draft = load_function(path)
        wants_tokenizer = "tokenizer" in inspect.signature(self._draft).parameters
        self._extras = {"tokenizer": tokenizer} if wants_tokenizer else {}

    def propose(self, tokens: Sequence[int], budget: Budget) -> list[Node]:
        if budget.limit < 1:
            return []
        with _users_code(self._path):
            guesses = self._draft(list(tokens), budget.limit, **self._extras)
        if not isinstance(guesses, list | tuple):
            raise self._complaint(f"{type(guesses).__name__}, not a list of token ids")
        ids = [self._checked(guess) for guess in guesses[: budget.limit]]
        return budget.take(Node(token, depth - 1, _UNKNOWN_CONFIDENCE) for depth, token in enumerate(ids))

    def _checked(self, guess: Any) -> int:
        try:
            token = None if isinstance(guess, bool) else operator.index(guess)
        except TypeError:
            token = None
        if token is None:
            raise self._complaint(f"a list that holds a {type(guess).__name__}, not only whole numbers")
        if not 0 <= token < self._size:
            raise self._complaint(f"the id {token}, outside the vocabulary of 0 to {self._size - 1}")
        return token

    def _complaint(self, returned: str) -> BadInputError:
        code = getattr(self._draft, "__code__", None)
        where = f"{self._path.name}, line {code.co_firstlineno}" if code else self._path.name
        return BadInputError(f"{where}: draft() returned {returned}.")


DRAFTER = DrafterKind(
    name="custom",
    label="Your own file",
    noun="your drafter",
    help="Calls a function of yours.",
    narration="Your drafter guesses {what} in {took}",
    settings=(DECLARED["drafter_file"],),
    chosen_by=DECLARED["drafter_file"],
    missing="a Python file with a function draft(token_ids, k)",
    build=lambda run: CustomDrafter(
        Path(run.settings.drafter_file).expanduser(), run.target.vocabulary.tokenizer, run.target.vocabulary_size
    ),
    reads="text",
    runs_user_code=True,
)
