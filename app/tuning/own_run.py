"""A real run of our own decoder with a choice's threshold, a round at a time."""

from collections.abc import Container, Iterator, Sequence

from torch import Tensor

from draftscope.app.decoding.depth import Budget, FixedDepth
from draftscope.app.decoding.nodes import Node
from draftscope.app.decoding.protocols import Drafter
from draftscope.app.trace import events


class Threshold(FixedDepth):
    def __init__(self, k: int, p_min: float) -> None:
        super().__init__(k)
        self.p_min = p_min

    def stop_reason(self, confidences: Sequence[float], upcoming: float | None) -> str | None:
        latest = [*confidences[-1:], *([] if upcoming is None else [upcoming])]
        return "the drafter was unsure" if min(latest, default=1) < self.p_min else None


class UntilWrong(Budget):
    """Ends a chain at its first wrong guess, since nothing after that can be accepted."""

    def __init__(self, k: int, room: int, end_tokens: Container[int], future: Sequence[int]) -> None:
        super().__init__(FixedDepth(k), room, end_tokens)
        self._future = list(future[:k])

    def allows(self, chain: Sequence[Node], upcoming: float | None = None) -> bool:
        return [node.token for node in chain] == self._future[: len(chain)] and super().allows(chain, upcoming)


class ConfidentDrafter(Drafter):
    """Keeps back the unsure guess that stopped the drafter, as llama.cpp does."""

    def __init__(self, drafter: Drafter, p_min: float) -> None:
        self._drafter = drafter
        self._p_min = p_min
        self.name = drafter.name

    def start(self, tokens: Sequence[int], hidden: Tensor) -> None:
        self._drafter.start(tokens, hidden)

    def propose(self, tokens: Sequence[int], budget: Budget) -> list[Node]:
        chain = self._drafter.propose(tokens, budget)
        return chain[:-1] if chain and chain[-1].confidence < self._p_min else chain

    def commit(self, tokens: Sequence[int], hidden: Tensor) -> None:
        self._drafter.commit(tokens, hidden)


class SteppedRun:
    def __init__(self, stream: Iterator[events.Event]) -> None:
        self._stream = stream
        self._guesses: list[events.Guess] = []
        self.output: list[int] = []
        self.seconds = self.prefill_s = 0.0

    def advance(self) -> bool:
        """By one round. False at the end."""
        for event in self._stream:
            if isinstance(event, events.Prefill):
                self.output, self.prefill_s = [event.choice.token], event.seconds
            elif isinstance(event, events.Drafted | events.Verified | events.Judged | events.Committed):
                self.seconds += event.seconds
            if isinstance(event, events.Drafted):
                self._guesses = event.guesses
            elif isinstance(event, events.Judged):
                self.output += [self._guesses[each.guess].token for each in event.verdicts if each.accepted]
                self.output += [event.choice.token] if event.choice else []
            elif isinstance(event, events.Committed):
                return True
        return False
