"""Rounds from vLLM's per-step counts. They come with the last chunk, so the whole reply is held until then.

Without them, it is read as any other stream is.
"""

from collections import deque
from itertools import accumulate

from draftscope.app.servers.chunks import Chunk, tokens_in
from draftscope.app.servers.faults import ProtocolError
from draftscope.app.servers.inference.reader import chunk_reader
from draftscope.app.servers.kinds.vllm.steps import Steps, steps_in
from draftscope.app.servers.rounds import ReplyStart, RoundReader, ServerRound
from draftscope.app.trace.events import MAX_GUESSES

_Step = tuple[int, int]  # drafted, accepted
_PLAIN: _Step = (0, 0)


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


class VllmRoundReader(RoundReader):
    def __init__(self, start: ReplyStart) -> None:
        super().__init__()
        self._start = start
        self._chunks: list[Chunk] = []
        self._steps: list[_Step] | None = None
        self._token_count = 0  # by the server's usage

    def feed(self, chunk: Chunk) -> list[ServerRound]:
        self._chunks.append(chunk)
        if steps := steps_in(chunk):
            self._steps = _checked(steps)
        self._token_count = chunk.token_count or self._token_count
        return []

    def finish(self) -> list[ServerRound]:
        chunks = self._chunks
        self._chunks = []
        if rounds := self._told_rounds([chunk for chunk in chunks if chunk.text or chunk.ids or chunk.pieces]):
            if not any(chunk.ids for chunk in chunks):
                self.lacks += ("token ids",)
            return rounds
        reader = chunk_reader(self._start)
        rounds = [*(round_ for chunk in chunks for round_ in reader.feed(chunk)), *reader.finish()]
        self.lacks = reader.lacks
        self.arrivals = reader.arrivals
        return rounds

    def _told_rounds(self, chunks: list[Chunk]) -> list[ServerRound]:
        tokens = [token for chunk in chunks for token in tokens_in(chunk)]
        some_unsent = self._token_count > len(tokens) + 1  # the token that ends a reply may never be sent
        if self._steps is None or not tokens or some_unsent or not all(chunk.ids or chunk.pieces for chunk in chunks):
            return []
        sizes = [len(tokens_in(chunk)) for chunk in chunks]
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
    drafted = steps.per_step_guesses
    accepted = steps.per_step_accepted
    if drafted is None or accepted is None:
        return [] if steps.guesses == 0 else None
    pairs = list(zip(drafted, accepted, strict=False))
    if len(drafted) != len(accepted) or not all(hits <= guesses <= MAX_GUESSES for guesses, hits in pairs):
        raise ProtocolError("counts for each step that don't add up")
    return pairs
