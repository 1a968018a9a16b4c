"""A lookup that also copies from earlier runs, where one of them has a longer match than the text has."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import NamedTuple

from draftscope.app.decoding.depth import Budget
from draftscope.app.decoding.model import Model
from draftscope.app.decoding.nodes import Node
from draftscope.app.drafters import lookup
from draftscope.app.drafters.kind import LLAMA_CPP, DrafterKind, RunContext
from draftscope.app.drafters.lookup import LookupDrafter, confidence_after
from draftscope.app.drafters.matches import Match, as_letters
from draftscope.app.drafters.remembered import MOST_TOKENS, Remembered
from draftscope.app.trace.events import Recalled
from draftscope.app.trace.metrics import shared_length

_SHORTEST_MATCH = 2  # a single token has occurred somewhere in any memory, and what followed it there is rarely right
_LONGEST_MATCH = 1024
_QUOTED_TOKENS = 6


class Passage(NamedTuple):
    """A remembered run in the tokens of the run that draws on it."""

    run: Remembered
    prompt: Sequence[int]
    reply: Sequence[int]


class MemoryDrafter(LookupDrafter):
    def __init__(self, passages: Sequence[Passage], piece_of: Callable[[int], bytes]) -> None:
        super().__init__()
        self._piece_of = piece_of
        self._passages = [each for each in passages if each.prompt or each.reply]
        texts = [[*each.prompt, *each.reply] for each in self._passages]
        self._tokens = [token for text in texts for token in text]
        self._starts = [0, *accumulate(map(len, texts))]
        # Nothing follows a passage's last token, so NUL takes its place. Backwards, the latest match is found first.
        self._backwards = "".join(as_letters(text[:-1]) + "\0" for text in texts)[::-1][:MOST_TOKENS]
        self._text = ""

    @property
    def size(self) -> int:
        return len(self._backwards)

    def _longest_match(self) -> Match | None:
        tail = self._text[-_LONGEST_MATCH:][::-1]
        match = None
        length = _SHORTEST_MATCH
        place = 0
        while length <= len(tail) and (place := self._backwards.find(tail[:length], place)) >= 0:
            shared = shared_length(tail, self._backwards[place : place + len(tail)])
            match = Match(len(self._tokens) - place, shared)
            length = match.length + 1
        return match

    def _beats_text(self, match: Match) -> bool:
        return self._text.find(self._text[-match.length :], 0, -1) < 0

    def _recall(self, match: Match, budget: Budget) -> list[Node]:
        index = bisect_right(self._starts, match.source) - 1
        run, prompt, _ = self._passages[index]
        copy = self._tokens[match.source : min(self._starts[index + 1], match.source + budget.limit)]
        guesses = budget.take(
            Node(token, depth - 1, confidence_after(match.length + depth)) for depth, token in enumerate(copy)
        )
        if guesses:
            in_prompt = match.source - self._starts[index] < len(prompt)
            self.recalled = Recalled(run.run_id, run.name, "prompt" if in_prompt else "reply", self._quote(match))
        return guesses

    def _quote(self, match: Match) -> str:
        """Only tokens that matched, so that the trace tells no more of another run than its guesses do."""
        matched = self._tokens[match.source - min(match.length, _QUOTED_TOKENS) : match.source]
        return b"".join(map(self._piece_of, matched)).decode(errors="ignore")

    def propose(self, tokens: Sequence[int], budget: Budget) -> list[Node]:
        self.recalled = None
        self._text += as_letters(tokens[len(self._text) :])
        match = self._longest_match()
        return self._recall(match, budget) if match and self._beats_text(match) else super().propose(tokens, budget)


def _in_tokens_of(target: Model, run: Remembered, part: Sequence[int] | str) -> Sequence[int]:
    """A run's own ids if they mean the same to the target, and otherwise its text as the target would cut it."""
    vocabulary = target.vocabulary
    if not isinstance(part, str):
        part = part[-MOST_TOKENS:]
        if all(token < target.vocabulary_size and vocabulary.piece(token) == run.pieces[token] for token in set(part)):
            return part
    return [token for token in vocabulary.encode(run.text_of(part)) if token < target.vocabulary_size]


def _note(runs: int, tokens: int) -> str:
    if not runs:
        return "The lookup had no earlier run to remember."
    earlier = "1 earlier run" if runs == 1 else f"{runs:,} earlier runs"
    return f"The lookup remembered {earlier} ({tokens:,} tokens), so a repeated request gains more than a new one."


def _build(run: RunContext) -> MemoryDrafter:
    target = run.target
    passages = [
        Passage(each, _in_tokens_of(target, each, each.prompt), _in_tokens_of(target, each, each.reply))
        for each in run.memory
    ]
    drafter = MemoryDrafter(passages, target.vocabulary.piece)
    drafter.notes = (_note(len(passages), drafter.size),)
    return drafter


DRAFTER = DrafterKind(
    name="memory",
    label="Lookup with a memory",
    noun="lookup with a memory",
    help="A lookup that also copies from your earlier runs and watched replies.",
    narration=lookup.DRAFTER.narration,
    engine_names={LLAMA_CPP: "ngram-mod"},
    build=_build,
    reads="text",
    remembers=True,
)
