"""Rounds from vLLM's per-step counts. They come with the last chunk, so the whole reply is held until then."""

from collections import deque
from itertools import accumulate

from draftscope.app.servers.chunks import Chunk, Piece
from draftscope.app.servers.faults import ProtocolError
from draftscope.app.servers.kinds.vllm.steps import Steps, steps_in
from draftscope.app.servers.rounds import NEVER_TOLD, ChunkReader, RoundReader, ServerRound
from draftscope.app.trace.events import MAX_GUESSES

_Step = tuple[int, int]  # drafted, accepted
_PLAIN: _Step = (0, 0)


def _tokens(chunk: Chunk) -> list[Piece]:
    if len(chunk.pieces) == len(chunk.ids) > 0:
        tokens = [Piece(text, token) for text, token in zip(chunk.pieces, chunk.ids, strict=True)]
        ends_unseen = chunk.stop == "eos" and not chunk.text.encode().endswith(tokens[-1].text)
        return [*tokens[:-1], tokens[-1]._replace(special=ends_unseen)]
    if chunk.pieces and not chunk.ids:
        return [Piece(text) for text in chunk.pieces]
    if len(chunk.ids) > 1:
        return [*(Piece(b"", token) for token in chunk.ids[:-1]), Piece(chunk.text.encode(), chunk.ids[-1])]
    return [Piece(chunk.text.encode(), next(iter(chunk.ids), None))] if chunk.text or chunk.ids else []


def _passes(steps: list[_Step], sizes: list[int]) -> list[tuple[_Step, bool]]:
    """Puts back the passes without guesses, and says of each pass whether its place is in doubt.

    A chunk is usually one pass. One of a single token had either no guess or no accepted one.
    """
    waiting = deque(steps)
    passes = list[tuple[_Step, bool]]()
    singles = 0
    spare = max(0, sum(sizes) - sum(accepted + 1 for _, accepted in steps))

    def settle(stretch: list[_Step], plain: int, in_doubt: bool) -> None:
        passes.extend((step, in_doubt) for step in [*stretch, *[_PLAIN] * plain])

    for size in sizes:
        if size == 1:
            singles += 1
            continue
        misses = next((index for index, (_, accepted) in enumerate(waiting) if accepted), None)
        if misses is None or waiting[misses][1] + 1 != size or not 0 <= singles - misses <= spare:
            break
        settle([waiting.popleft() for _ in range(misses)], singles - misses, 0 < misses < singles)
        settle([waiting.popleft()], 0, False)
        spare -= singles - misses
        singles = 0
    settle(list(waiting), spare, bool(waiting and spare))
    return passes


def _token_by_token(chunks: list[Chunk]) -> list[ServerRound]:
    """A round for each token, where the passes aren't told. A chunk's time goes with its last token."""
    rounds: list[ServerRound] = []
    before = chunks[0].arrived
    for chunk in chunks:
        *leading, last = _tokens(chunk)
        rounds += [ServerRound([token], 0.0) for token in leading]
        rounds.append(ServerRound([last], chunk.arrived - before))
        before = chunk.arrived
    return [ServerRound(rounds[0].tokens, chunks[0].arrived), *rounds[1:]]


class VllmRoundReader(RoundReader):
    def __init__(self) -> None:
        super().__init__()
        self.lacks = (*NEVER_TOLD, "guesses", "token ids")
        self._chunks: list[Chunk] = []
        self._steps: list[_Step] | None = None
        self._token_count = 0  # by the server's usage

    def feed(self, chunk: Chunk) -> list[ServerRound]:
        if chunk.text or chunk.ids or chunk.pieces:
            self._chunks.append(chunk)
        if steps := steps_in(chunk):
            self._steps = _checked(steps)
        self._token_count = chunk.token_count or self._token_count
        return []

    def finish(self) -> list[ServerRound]:
        chunks = self._chunks
        self._chunks = []
        tokens = [token for chunk in chunks for token in _tokens(chunk)]
        if not tokens:
            return []
        some_unsent = self._token_count > len(tokens) + 1  # the token that ends a reply may never be sent
        if some_unsent or not all(chunk.ids or chunk.pieces for chunk in chunks):
            reader = ChunkReader(counted=False)
            self.lacks = reader.lacks
            return [round_ for chunk in chunks for round_ in reader.feed(chunk)]
        rounds = self._told_rounds(chunks, tokens)
        self.lacks = NEVER_TOLD if rounds else (*NEVER_TOLD, "guesses")
        if all(token.id is None for token in tokens):
            self.lacks += ("token ids",)
        return rounds or _token_by_token(chunks)

    def _told_rounds(self, chunks: list[Chunk], tokens: list[Piece]) -> list[ServerRound]:
        if self._steps is None:
            return []
        sizes = [len(_tokens(chunk)) for chunk in chunks]
        arrivals = [chunk.arrived for chunk, size in zip(chunks, sizes, strict=True) for _ in range(size)]
        sizes[0] -= 1  # the prefill gave that one
        passes = _passes(self._steps, [size for size in sizes if size])
        starts = list(accumulate((accepted + 1 for (_, accepted), _ in passes), initial=1))
        # Only the last pass can have been cut short. Otherwise chunks held tokens that they didn't count.
        if passes and starts[-2] >= len(tokens):
            return []
        rounds = [ServerRound(tokens[:1], arrivals[0])]
        for ((drafted, accepted), in_doubt), start in zip(passes, starts, strict=False):
            own = tokens[start : start + accepted + 1]
            seconds = arrivals[start + len(own) - 1] - arrivals[start - 1]
            rounds.append(ServerRound(own, seconds, drafted, min(accepted, len(own)), merged=in_doubt))
        return rounds


def _checked(steps: Steps) -> list[_Step] | None:
    drafted = steps.per_step_drafted
    accepted = steps.per_step_accepted
    if drafted is None or accepted is None:
        return [] if steps.num_draft_tokens == 0 else None
    pairs = list(zip(drafted, accepted, strict=False))
    if len(drafted) != len(accepted) or not all(hits <= guesses <= MAX_GUESSES for guesses, hits in pairs):
        raise ProtocolError("counts for each step that don't add up")
    return pairs
