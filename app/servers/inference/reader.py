"""Reads the stream of a server that tells no rounds."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from draftscope.app.servers.chunks import Chunk, Piece, may_be_one_token, tokens_in
from draftscope.app.servers.inference.bursts import Arrival
from draftscope.app.servers.inference.grouping import Group, RoundGrouper
from draftscope.app.servers.reply_parts import begins_a_part
from draftscope.app.servers.rounds import NEVER_TOLD, ReplyStart, RoundReader, ServerRound

_MOST_UNSENT = 0.1  # tokens for each chunk; those that end inside a character get none


class _Sent(NamedTuple):
    """A chunk's share of the reply."""

    pieces: Sequence[Piece]  # its tokens, or all of its text as one
    tokens: int
    arrived: float


class ChunkReader(RoundReader):
    """The reader for a server that tells no rounds. They are inferred where arrival times show them.

    Any other chunk takes a round's place, timed as it arrives.
    """

    def __init__(self, counted: bool, tells_tokens: bool = False, starts_with_a_round: bool = False) -> None:
        """`counted`: chunks come with the number of tokens so far. `tells_tokens`: with each one's id and text."""
        super().__init__()
        self.lacks = (*NEVER_TOLD, "guesses")
        if not tells_tokens:
            self.lacks += ("token ids", "tokens") if counted else ("token ids", "tokens", "token counts")
        self._counted = counted
        self._tells_tokens = tells_tokens
        self._grouper = RoundGrouper(starts_with_a_round)
        self._held = deque[_Sent]()
        self._given = 0  # chunks
        self._timed = 0.0  # the arrival up to which rounds have the time
        self._tokens = 0
        self._last_text = Chunk()
        self._ending = Chunk()
        self._usage: int | None = None

    def feed(self, chunk: Chunk) -> list[ServerRound]:
        self._usage = chunk.token_count or self._usage
        if chunk.stop:
            self._ending = chunk
        if not (chunk.text or (chunk.ids and self._tells_tokens)):
            return []
        sent = self._sent(chunk)
        is_counted = self._counted or bool(chunk.ids)
        # Where a parser turns from one part of the message to the next, one token can give a chunk of each.
        may_share = not is_counted and self._tokens > 0 and begins_a_part(self._last_text, chunk)
        self._last_text = chunk
        gathered = not (is_counted or may_be_one_token(chunk.text))
        return self._add(sent, Arrival(chunk.arrived, 0 if may_share else sent.tokens, gathered))

    def finish(self) -> list[ServerRound]:
        rounds = []
        ends_unsent = self._ending.stop == "eos" and self._usage == self._tokens + 1
        if ends_unsent and self._grouper.would_show_rounds():  # the end token is counted, and belongs to a round
            rounds = self._add(_Sent([Piece()], 1, self._ending.arrived), Arrival(self._ending.arrived))
        rounds += self._rounds(self._grouper.finish())
        self.arrivals = self._grouper.finding
        uncounted = (self._usage or 0) - self._tokens - 1
        if self.arrivals == "singly" and uncounted > _MOST_UNSENT * self._tokens:
            self.arrivals = "gathered"
        return rounds

    def _sent(self, chunk: Chunk) -> _Sent:
        if self._tells_tokens:
            pieces = tokens_in(chunk)
            return _Sent(pieces, len(pieces), chunk.arrived)
        tokens = len(chunk.ids) or 1
        if self._counted and not chunk.ids:
            tokens = max(0, (chunk.token_count or 0) - self._tokens)
        return _Sent([Piece(chunk.text.encode())], tokens, chunk.arrived)

    def _add(self, sent: _Sent, arrival: Arrival) -> list[ServerRound]:
        self._tokens += sent.tokens
        self._held.append(sent)
        return self._rounds(self._grouper.add(arrival))

    def _rounds(self, groups: Sequence[Group]) -> list[ServerRound]:
        rounds = []
        for group in groups:
            chunks = [self._held.popleft() for _ in range(group.chunks)]
            if group.is_round:
                rounds.append(self._inferred(chunks))
            else:
                for index, chunk in enumerate(chunks, self._given):
                    rounds += self._stand_ins(chunk, index, group.merged)
            self._given += group.chunks
        return rounds

    def _time_until(self, arrived: float) -> float:
        seconds = arrived - self._timed
        self._timed = arrived
        return seconds

    def _inferred(self, chunks: Sequence[_Sent]) -> ServerRound:
        pieces = [piece for chunk in chunks for piece in chunk.pieces]
        tokens = sum(chunk.tokens for chunk in chunks)
        seconds = self._time_until(chunks[-1].arrived)
        untimed = self._given < self._grouper.first_burst
        if all(chunk.tokens == len(chunk.pieces) for chunk in chunks):
            return ServerRound(pieces, seconds, tokens - 1, tokens - 1, inferred=True, untimed=untimed)
        whole = Piece(b"".join(piece.text for piece in pieces))
        return ServerRound([whole], seconds, counted=tokens, inferred=True, untimed=untimed)

    def _stand_ins(self, chunk: _Sent, index: int, merged: bool) -> list[ServerRound]:
        """A round for each piece. The chunk's time goes with its last, or with the next tokens if it has none."""
        counts = [chunk.tokens] if len(chunk.pieces) == 1 else [1] * len(chunk.pieces)
        times = [0.0] * len(counts)
        if chunk.tokens:
            times[-1 if index else 0] = self._time_until(chunk.arrived)
        untimed = index < self._grouper.first_burst
        return [
            ServerRound([piece], seconds, merged=merged, counted=count, untimed=untimed)
            for piece, seconds, count in zip(chunk.pieces, times, counts, strict=True)
        ]


def chunk_reader(start: ReplyStart, starts_with_a_round: bool = False) -> RoundReader:
    """`starts_with_a_round`: this server's pass over the prompt checks guesses too."""
    chunk = start.chunk
    counted = start.streamed and (chunk.token_count is not None or bool(chunk.ids))
    tells_tokens = start.streamed and len(chunk.ids) == max(1, len(chunk.pieces))
    return ChunkReader(counted, tells_tokens, starts_with_a_round)
