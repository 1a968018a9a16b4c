"""Copies what followed the latest match of the last few tokens."""

from collections.abc import Iterator, Sequence
from itertools import count

from draftscope.app.decoding.depth import Budget
from draftscope.app.decoding.nodes import Node
from draftscope.app.decoding.protocols import Drafter
from draftscope.app.drafters.kind import LLAMA_CPP, VLLM, DrafterKind, Sketch
from draftscope.app.drafters.matches import Match, MatchIndex

# By the length of the match. A starting point only: automatic k corrects it from the verdicts.
_CONFIDENCES = (0.2, 0.4, 0.55, 0.7, 0.8, 0.85)


class LookupDrafter(Drafter):
    def __init__(self) -> None:
        self._index = MatchIndex()

    def propose(self, tokens: Sequence[int], budget: Budget) -> list[Node]:
        self._index.extend(tokens[len(self._index.text) :])
        if match := self._index.match(tokens):
            return budget.take(_copied(tokens, match))
        budget.note = "the last token hasn't occurred before, so there was nothing to copy"
        return []


def confidence_after(matched: int) -> float:
    return _CONFIDENCES[min(matched, len(_CONFIDENCES)) - 1]


def _copied(tokens: Sequence[int], match: Match) -> Iterator[Node]:
    for depth in count():
        position = match.source + depth % (len(tokens) - match.source)  # a copy that reaches the end repeats itself
        yield Node(tokens[position], depth - 1, confidence_after(match.length + depth), source=position)


DRAFTER = DrafterKind(
    name="lookup",
    label="Lookup",
    noun="lookup",
    help="Copies what followed the last time that the latest tokens occurred.",
    narration="The last tokens have occurred before, so lookup copies the {what} that followed them",
    sketch=Sketch(
        "Lookup", ("the text", "text"), "Finds the last words earlier in the text, and copies what followed."
    ),
    engine_names={LLAMA_CPP: "ngram-simple", VLLM: "ngram"},
    build=lambda run: LookupDrafter(),
    reads="text",
)
