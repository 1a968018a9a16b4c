"""Where a run ends."""

from collections.abc import Sequence
from dataclasses import dataclass

from draftscope.app.trace.events import Stop


@dataclass(frozen=True)
class Limits:
    """The end tokens and the lengths at which a run stops."""

    end_tokens: frozenset[int]
    length: int  # of the prompt and all new tokens together
    context: int

    def room(self, tokens: Sequence[int]) -> int:
        return min(self.length, self.context) - len(tokens)

    def stop(self, tokens: Sequence[int]) -> Stop | None:
        if tokens[-1] in self.end_tokens:
            return "eos"
        return None if self.room(tokens) > 0 else "length" if len(tokens) >= self.length else "context"
