"""A round as a server tells it, and the readers that rebuild rounds from chunks."""

from collections.abc import Sequence
from dataclasses import dataclass

from app.servers.chunks import Chunk, Piece
from app.trace.events import MAX_GUESSES, Detail

NEVER_TOLD: tuple[Detail, ...] = ("guess text", "probabilities", "phase times", "caches")


@dataclass(frozen=True)
class ServerRound:
    """Its tokens are the accepted guesses and, unless one of those ended the reply, the target's own token."""

    tokens: Sequence[Piece]
    seconds: float
    drafted: int = 0
    accepted: int = 0
    merged: bool = False  # it arrived as one with its neighbours, so only their sums are known


class RoundReader:
    """For a server that tells nothing but text: each chunk is a round, timed as it arrives.

    Of the rounds that any reader gives, the first is the pass over the prompt.
    """

    def __init__(self) -> None:
        self.lacks: tuple[Detail, ...] = (*NEVER_TOLD, "guesses", "token ids")
        self.reused = 0  # tokens of the prompt that the server had cached
        self._arrived = 0.0

    def feed(self, chunk: Chunk) -> list[ServerRound]:
        if not chunk.text:
            return []
        seconds, self._arrived = chunk.arrived - self._arrived, chunk.arrived
        return [ServerRound([Piece(chunk.text.encode())], seconds)]

    def finish(self) -> list[ServerRound]:
        """What was held back. Also called when the reply breaks off."""
        return []


def merged_rounds(tokens: Sequence[Piece], seconds: float, drafted: int, accepted: int) -> list[ServerRound]:
    """Several passes with only their sums known. The last takes the guesses and the time, as far as they fit."""
    rounds, end = [], len(tokens)
    while end > 0:
        guesses = min(drafted, MAX_GUESSES)
        hits = min(accepted, guesses, end - 1)
        rounds.append(ServerRound(tokens[end - hits - 1 : end], seconds, guesses, hits, merged=True))
        end, seconds, drafted, accepted = end - hits - 1, 0.0, drafted - guesses, accepted - hits
    return rounds[::-1]
