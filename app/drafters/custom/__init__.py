"""The user's own drafter: a Python file with a function draft(token_ids, k)."""

import pickle
import sys
import weakref
from collections.abc import Sequence
from pathlib import Path

from draftscope.app.decoding.depth import Budget
from draftscope.app.decoding.nodes import Node
from draftscope.app.decoding.protocols import Drafter
from draftscope.app.drafters.kind import DrafterKind, RunContext
from draftscope.app.progress import Monitor
from draftscope.app.settings.schema import DECLARED
from draftscope.app.storage.files import MEGABYTE, read_text

_UNKNOWN_CONFIDENCE = 0.6


class CustomDrafter(Drafter):
    """Guesses with a user's file. It runs in a child process, so that a hang or a crash can't take the app along."""

    def __init__(self, path: Path, tokenizer: object, vocabulary_size: int, monitor: Monitor) -> None:
        from draftscope.app.drafters.custom.process import DrafterProcess

        source = read_text(path, MEGABYTE, "drafter file")
        self._process = process = DrafterProcess.acquire(path, monitor)
        weakref.finalize(self, process.release)  # when its run drops it
        wants_tokenizer = process.call("load", str(path), source, sys.path, vocabulary_size)
        if wants_tokenizer and process.tokenizer is not tokenizer:
            process.call("take_tokenizer", pickle.dumps(tokenizer))
            process.tokenizer = tokenizer

    def propose(self, tokens: Sequence[int], budget: Budget) -> list[Node]:
        if budget.limit < 1:
            return []
        ids = self._process.call("draft", list(tokens), budget.limit)
        return budget.take(Node(token, depth - 1, _UNKNOWN_CONFIDENCE) for depth, token in enumerate(ids))


def _build(run: RunContext) -> Drafter:
    path = Path(run.settings.drafter_file).expanduser()
    target = run.target
    return CustomDrafter(path, target.vocabulary.tokenizer, target.vocabulary_size, run.monitor or Monitor())


DRAFTER = DrafterKind(
    name="custom",
    label="Your own file",
    noun="your drafter",
    help="Calls a function of yours.",
    narration="Your drafter guesses {what} in {took}",
    settings=(DECLARED["drafter_file"],),
    chosen_by=DECLARED["drafter_file"],
    missing="a Python file with a function draft(token_ids, k)",
    build=_build,
    reads="text",
    runs_user_code=True,
)
