"""A server's rounds as trace events. A guess that the server keeps to itself is the unknown token."""

from collections.abc import Sequence

from draftscope.app.servers.chunks import Piece
from draftscope.app.servers.rounds import ServerRound
from draftscope.app.trace import events
from draftscope.app.trace.events import UNKNOWN_TOKEN, CacheLengths, Choice, Event, Guess, Output, Verdict
from draftscope.app.trace.ids import OWN_IDS
from draftscope.app.trace.pieces import TokenTable

SERVER_DRAFTER = "server"  # no server says in time which drafter it uses
_NO_CACHES = CacheLengths(0, None)


class _Ids:
    """Keeps the server's id for a token where there is one, and where it stands for this text alone."""

    def __init__(self) -> None:
        self.texts: dict[int, bytes] = {UNKNOWN_TOKEN: b""}
        self.special: set[int] = set()
        self._own: dict[bytes, int] = {}

    def of(self, piece: Piece) -> int:
        if piece.id is not None and (self.texts.setdefault(piece.id, piece.text) == piece.text or piece.special):
            self.special.update([piece.id] if piece.special else [])
            return piece.id
        token = self._own.setdefault(piece.text, OWN_IDS + len(self._own))
        self.texts[token] = piece.text
        return token


class RoundWriter:
    """Writes the rounds of one reply, the first of which is its prefill."""

    def __init__(self) -> None:
        self._ids = _Ids()
        self._table = TokenTable(self._ids.texts.__getitem__, self._ids.special)
        self._prefilled = False
        self.accepted = 0  # guesses, in the rounds so far

    def number(self, pieces: Sequence[Piece]) -> tuple[list[int], list[Event]]:
        """The pieces' ids, and the events that introduce those that are new."""
        tokens = [self._ids.of(piece) for piece in pieces]
        return tokens, list(self._table.introduce(tokens))

    def write(self, round_: ServerRound, timed: bool, reused: int) -> list[Event]:
        tokens, written = self.number(round_.tokens)
        if special := tuple(self._ids.special.intersection(tokens)):  # its text may have come with the prompt
            written.append(events.Pieces({}, special))
        self.accepted += round_.accepted
        seconds = round(round_.seconds, 7) if timed else 0.0
        outputs = [Output([token], [], 0) for token in _padded(tokens, round_.drafted + 1)]
        choice = Choice(tokens[-1], None, tokens=round_.counted) if len(tokens) > round_.accepted else None
        if not self._prefilled:
            assert choice is not None
            self._prefilled = True
            return [*written, events.Prefill(outputs[0], choice, seconds, _NO_CACHES, reused)]
        guessed = _padded(tokens[: round_.accepted], round_.drafted)
        judged = min(round_.drafted, len(tokens))
        guesses = [Guess(token, index - 1) for index, token in enumerate(guessed)]
        drafted = events.Drafted(
            SERVER_DRAFTER,
            guesses,
            0,
            _NO_CACHES,
            merged=round_.merged,
            inferred=round_.inferred,
            untimed=round_.untimed,
        )
        return [
            *written,
            drafted,
            events.Verified(outputs, seconds, _NO_CACHES),
            events.Judged([Verdict(index, index < round_.accepted, None) for index in range(judged)], choice, 0),
            events.Committed(0, _NO_CACHES),
        ]


def _padded(tokens: list[int], length: int) -> list[int]:
    return tokens + [UNKNOWN_TOKEN] * (length - len(tokens))
