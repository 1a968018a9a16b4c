"""Rounds from llama-server's running totals.

The tokens of a round share their totals, and a round emits one token more than it accepts. But a token that ends
inside a UTF-8 character, or that the chat parser holds back, gets no chunk. If that hides a whole round, its guesses
show up in the next one's totals.
"""

from dataclasses import dataclass, field

from draftscope.app.servers.chunks import Chunk, Piece
from draftscope.app.servers.faults import ProtocolError
from draftscope.app.servers.kinds.llama_server.timings import Timings, timings_in
from draftscope.app.servers.rounds import NEVER_TOLD, RoundReader, ServerRound, merged_rounds
from draftscope.app.trace.events import MAX_GUESSES

_MAX_UNSENT_TOKENS = 100_000


@dataclass
class _Group:
    """The chunks that share their totals."""

    start: int  # tokens before it
    seconds: float
    drafted: int
    accepted: int
    sent: list[tuple[int, Piece]] = field(default_factory=list)  # with the count of tokens so far

    @property
    def end(self) -> int:
        return max(self.start + self.accepted + 1, self.sent[-1][0])

    @property
    def has_several_passes(self) -> bool:
        return self.end - self.start > self.accepted + 1

    @property
    def may_hide_a_pass(self) -> bool:
        return self.sent[0][0] > self.start + 1

    def tokens(self, end: int) -> list[Piece]:
        tokens = [Piece()] * (end - self.start)
        place = end - self.start
        for count, piece in reversed(self.sent):  # older builds give every token of a round the round's last count
            place = max(0, min(count - self.start, place) - 1)
            there = tokens[place]
            if there.special or not there.text:
                tokens[place] = piece
            elif not piece.special:
                tokens[place] = Piece(piece.text + there.text)
        return tokens


class LlamaRoundReader(RoundReader):
    def __init__(self, tells_ids: bool) -> None:
        super().__init__()
        self.lacks = NEVER_TOLD if tells_ids else (*NEVER_TOLD, "token ids")
        self._totals = Timings(0, 0.0)
        self._text = ""  # of chunks without totals: one token can give several
        self._given = 0  # tokens in the rounds handed out
        self._held: list[_Group] = []

    def feed(self, chunk: Chunk) -> list[ServerRound]:
        self._text += chunk.text
        now = timings_in(chunk)
        before = self._totals
        if now is None or now.predicted_n == 0:
            return []
        if now.predicted_n == before.predicted_n and (chunk.stop or not (self._text or chunk.ids)):
            return []
        _check_progress(before, now)
        whole = now.predicted_n <= before.predicted_n + 1  # else the text is also that of tokens before it
        if chunk.ids and not self._text:  # a special token, whose text is no part of the reply's
            piece = Piece(b"".join(chunk.pieces), chunk.ids[-1], special=True)
        else:
            piece = Piece(self._text.encode(), chunk.ids[-1] if chunk.ids and whole else None)
        self._text = ""
        self._totals = now

        rounds = []
        if not self._given:
            self._given = 1
            self.reused = max(0, now.cache_n)
            rounds.append(ServerRound([piece if now.predicted_n == 1 else Piece()], (now.prompt_ms or 0) / 1000))
            if now.predicted_n == 1:
                return rounds
        return rounds + self._add(before, now, piece)

    def _add(self, before: Timings, now: Timings, piece: Piece) -> list[ServerRound]:
        seconds = (now.predicted_ms - before.predicted_ms) / 1000
        drafted = now.draft_n - before.draft_n
        accepted = now.draft_n_accepted - before.draft_n_accepted
        rounds = []
        if self._held and not (seconds or drafted):
            self._held[-1].sent.append((now.predicted_n, piece))
        else:
            if self._held and self._held[-1].end >= now.predicted_n:
                raise ProtocolError("more accepted guesses than tokens")
            start = self._held[-1].end if self._held else self._given
            if now.predicted_n <= start:
                self._text = "" if piece.special else piece.text.decode()
                return []
            group = _Group(start, seconds, drafted, accepted, [(now.predicted_n, piece)])
            if self._held and (self._held[-1].has_several_passes or not group.may_hide_a_pass):
                rounds = self._release()
            self._held.append(group)
        last = self._held[-1]
        in_doubt = last.may_hide_a_pass and last.accepted > 0
        return rounds + (self._release() if now.predicted_n == last.end and not in_doubt else [])

    def _release(self) -> list[ServerRound]:
        """The rounds of the held groups. A pass too many in the last may really belong to any of them."""
        groups = self._held
        self._held = []
        merged = any(group.has_several_passes for group in groups)
        rounds = []
        for group in groups:
            self._given = min(group.end, self._totals.predicted_n)
            tokens = group.tokens(self._given)
            accepted = min(group.accepted, len(tokens))
            if merged or group.drafted > MAX_GUESSES:
                rounds += merged_rounds(tokens, group.seconds, group.drafted, accepted)
            else:
                rounds.append(ServerRound(tokens, group.seconds, group.drafted, accepted, merged=not group.seconds))
        return rounds

    def finish(self) -> list[ServerRound]:
        return self._release()


def _check_progress(before: Timings, now: Timings) -> None:
    drafted = now.draft_n - before.draft_n
    accepted = now.draft_n_accepted - before.draft_n_accepted
    tokens = now.predicted_n - before.predicted_n
    if not (0 <= accepted <= drafted and 0 <= tokens <= _MAX_UNSENT_TOKENS and now.predicted_ms >= before.predicted_ms):
        raise ProtocolError("running totals that don't add up")
