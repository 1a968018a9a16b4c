"""Copies what followed the latest match of the last few tokens."""

from collections.abc import Iterator, Sequence
from itertools import count

from draftscope.app.decoding.depth import Budget
from draftscope.app.decoding.nodes import Node
from draftscope.app.decoding.protocols import Drafter
from draftscope.app.drafters.kind import LLAMA_CPP, VLLM, DrafterKind, Sketch

# By the length of the match. A starting point only: automatic k corrects it from the verdicts.
_CONFIDENCES = (0.2, 0.4, 0.55, 0.7, 0.8, 0.85)


class LookupDrafter(Drafter):
    def __init__(self) -> None:
        self._after: dict[tuple[int, ...], int] = {}  # a run of tokens -> the position after its latest use
        self._indexed = 1

    def propose(self, tokens: Sequence[int], budget: Budget) -> list[Node]:
        longest = len(_CONFIDENCES)
        for position in range(self._indexed, len(tokens)):
            for length in range(1, min(longest, position) + 1):
                self._after[tuple(tokens[position - length : position])] = position
        self._indexed = len(tokens)
        for length in range(min(longest, len(tokens)), 0, -1):
            if source := self._after.get(tuple(tokens[-length:])):
                return budget.take(_copied(tokens, source, length))
        budget.note = "the last token hasn't occurred before, so there was nothing to copy"
        return []


def _copied(tokens: Sequence[int], source: int, matched: int) -> Iterator[Node]:
    for depth in count():
        position = source + depth % (len(tokens) - source)  # a copy that reaches the end repeats itself
        confidence = _CONFIDENCES[min(matched + depth, len(_CONFIDENCES)) - 1]
        yield Node(tokens[position], depth - 1, confidence, source=position)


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
