"""A real run of our own decoder, a round at a time."""

from collections.abc import Container, Iterator, Sequence

from draftscope.app.decoding.depth import Budget, FixedDepth
from draftscope.app.decoding.nodes import Node
from draftscope.app.trace import events


class UntilWrong(Budget):
    """Ends a chain at its first wrong guess, since nothing after that can be accepted."""

    def __init__(self, k: int, room: int, end_tokens: Container[int], future: Sequence[int]) -> None:
        super().__init__(FixedDepth(k), room, end_tokens)
        self._future = list(future[:k])

    def allows(self, chain: Sequence[Node], upcoming: float | None = None) -> bool:
        return [node.token for node in chain] == self._future[: len(chain)] and super().allows(chain, upcoming)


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
