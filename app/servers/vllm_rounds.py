"""Rounds from vLLM's per-step counts. They come with the last chunk, so the whole reply is held until then."""

from collections import deque
from itertools import accumulate

from app.servers.chunks import Chunk, Piece, Steps
from app.servers.faults import junk
from app.servers.rounds import NEVER_TOLD, RoundReader, ServerRound
from app.trace.events import MAX_GUESSES, Detail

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
    waiting, passes, singles = deque(steps), list[tuple[_Step, bool]](), 0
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
        spare, singles = spare - (singles - misses), 0
    settle(list(waiting), spare, bool(waiting and spare))
    return passes


class VllmRoundReader(RoundReader):
    def __init__(self) -> None:
        super().__init__()
        self._chunks: list[tuple[float, list[Piece]]] = []
        self._steps: list[_Step] | None = None

    def feed(self, chunk: Chunk) -> list[ServerRound]:
        if tokens := _tokens(chunk):
            self._chunks.append((chunk.arrived, tokens))
        if chunk.steps:
            self._steps = _checked(chunk.steps)
        return []

    def finish(self) -> list[ServerRound]:
        chunks, self._chunks = self._chunks, []
        tokens = [token for _, each in chunks for token in each]
        if not tokens:
            return []
        arrivals = [arrived for arrived, each in chunks for _ in each]
        sizes = [size for index, (_, each) in enumerate(chunks) if (size := len(each) - (index == 0))]
        passes = _passes(self._steps or [], sizes)
        starts = list(accumulate((accepted + 1 for (_, accepted), _ in passes), initial=1))
        # Only the last pass can have been cut short. Otherwise chunks held tokens that they didn't count.
        told = self._steps is not None and (not passes or starts[-2] < len(tokens))
        if not told:
            passes, starts = _passes([], sizes), list(range(1, len(tokens) + 1))
        unknown: dict[Detail, bool] = {"guesses": not told, "token ids": all(token.id is None for token in tokens)}
        self.lacks = (*NEVER_TOLD, *(detail for detail, lacking in unknown.items() if lacking))

        rounds = [ServerRound(tokens[:1], arrivals[0])]
        for ((drafted, accepted), in_doubt), start in zip(passes, starts, strict=False):
            own = tokens[start : start + accepted + 1]
            seconds = arrivals[start + len(own) - 1] - arrivals[start - 1]
            rounds.append(ServerRound(own, seconds, drafted, min(accepted, len(own)), merged=in_doubt))
        return rounds


def _checked(steps: Steps) -> list[_Step] | None:
    drafted, accepted = steps.per_step_drafted, steps.per_step_accepted
    if drafted is None or accepted is None:
        return [] if steps.num_draft_tokens == 0 else None
    pairs = list(zip(drafted, accepted, strict=False))
    if len(drafted) != len(accepted) or not all(hits <= guesses <= MAX_GUESSES for guesses, hits in pairs):
        raise junk("counts for each step that don't add up")
    return pairs
