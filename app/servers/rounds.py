"""A round as a server tells it, and what a reader of its chunks has to do."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from draftscope.app.servers.chunks import Chunk, Piece
from draftscope.app.trace.events import MAX_GUESSES, Arrivals, Detail

NEVER_TOLD: tuple[Detail, ...] = ("guess text", "probabilities", "phase times", "caches")


@dataclass(frozen=True)
class ServerRound:
    """One pass of a server. Its tokens are the accepted guesses and, unless one ended the reply, the target's own."""

    tokens: Sequence[Piece]
    seconds: float
    drafted: int = 0
    accepted: int = 0
    merged: bool = False  # it arrived as one with its neighbours, so only their sums are known
    counted: int = 1  # tokens in the last of `tokens`, where that is a whole chunk
    inferred: bool = False  # from arrival times, so `drafted` has only the accepted guesses
    untimed: bool = False  # it arrived with the first token


class ReplyStart(NamedTuple):
    """What is known when a reply's reader is chosen."""

    chunk: Chunk  # the first that holds a token
    streamed: bool
    has_prompt_ids: bool


class RoundReader:
    """Rebuilds the rounds of one reply from its chunks. The first that it gives is the prefill."""

    def __init__(self) -> None:
        self.lacks: tuple[Detail, ...] = NEVER_TOLD
        self.reused = 0  # tokens of the prompt that the server had cached
        self.arrivals: Arrivals | None = None  # what their times showed, once it has finished and if it went by them

    def feed(self, chunk: Chunk) -> list[ServerRound]:
        raise NotImplementedError

    def finish(self) -> list[ServerRound]:
        """The rounds that were held back. It is also called when the reply breaks off."""
        return []


def merged_rounds(tokens: Sequence[Piece], seconds: float, drafted: int, accepted: int) -> list[ServerRound]:
    """Several passes with only their sums known. The last takes the guesses and the time, as far as they fit."""
    rounds = []
    end = len(tokens)
    while end > 0:
        guesses = min(drafted, MAX_GUESSES)
        hits = min(accepted, guesses, end - 1)
        rounds.append(ServerRound(tokens[end - hits - 1 : end], seconds, guesses, hits, merged=True))
        end -= hits + 1
        seconds = 0.0
        drafted -= guesses
        accepted -= hits
    return rounds[::-1]
