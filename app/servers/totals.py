"""What a server tells of a reply as a whole, gathered from its chunks."""

import re

from draftscope.app.servers.chunks import Chunk, Steps, Timings
from draftscope.app.trace.events import EngineTotals, Stop

_ONE_WORD = re.compile(r"\s*\S{0,16}\s*")
_MOST_ESTIMATED = 0.25  # of a reply; beyond it, a speed would rest on the estimate


class TotalsReader:
    def __init__(self) -> None:
        self._timings: Timings | None = None
        self._steps: Steps | None = None
        self._usage: int | None = None
        self._stop: Stop | None = None
        self._has_other_answers = False
        self._first: Chunk | None = None  # with text
        self._last_arrived = 0.0
        self._chunks = 0  # with text
        self._characters = 0

    def feed(self, chunk: Chunk) -> None:
        self._timings = chunk.timings or self._timings
        self._steps = chunk.steps or self._steps
        self._usage = chunk.token_count or self._usage
        self._stop = chunk.stop or self._stop
        self._has_other_answers |= chunk.has_other_answers
        if chunk.text:
            self._first = self._first or chunk
            self._chunks += 1
            self._characters += len(chunk.text)
        if chunk.text or chunk.stop:
            self._last_arrived = chunk.arrived

    @property
    def tokens(self) -> int | None:
        if self._timings:
            return self._timings.predicted_n
        return None if self._has_other_answers else self._usage

    @property
    def from_vllm(self) -> bool:
        return self._steps is not None

    def totals(self) -> EngineTotals | None:
        if timings := self._timings:
            return EngineTotals(
                timings.predicted_n,
                timings.draft_n,
                timings.draft_n_accepted,
                rounds=self._rounds(timings),
                timed_tokens=max(0, timings.predicted_n - 1),
                seconds=round(timings.predicted_ms / 1000, 7),
                prefill_s=None if timings.prompt_ms is None else round(timings.prompt_ms / 1000, 7),
            )
        drafted, accepted = self._guesses()
        timed_tokens, seconds = self._timing()
        totals = EngineTotals(self.tokens, drafted, accepted, timed_tokens=timed_tokens, seconds=seconds)
        return None if totals == EngineTotals() else totals

    def _rounds(self, timings: Timings) -> int | None:
        """A whole round emits one token besides its accepted guesses.

        llama-server never guesses past its length limit. Any other ending may have cut the last round short.
        """
        rounds = timings.predicted_n - 1 - timings.draft_n_accepted
        all_whole = self._stop == "length" or not timings.draft_n_accepted
        return rounds if all_whole and rounds > 0 else None

    def _guesses(self) -> tuple[int | None, int | None]:
        steps = self._steps
        if steps is None or (steps.num_draft_tokens is None and steps.per_step_drafted is None):
            return None, None
        drafted = steps.num_draft_tokens or sum(steps.per_step_drafted or ())
        accepted = steps.num_accepted_draft_tokens or sum(steps.per_step_accepted or ())
        return drafted, accepted

    @property
    def estimates_first_chunk(self) -> bool:
        """Whether it may hold more than the one token that the pass over the prompt gives, and doesn't say."""
        first = self._first
        if first is None or self._timings or first.token_count or first.ids:
            return False
        return (self.tokens or 0) > self._chunks + 1 and not _ONE_WORD.fullmatch(first.text)

    def _timing(self) -> tuple[int | None, float | None]:
        """From the first chunk's arrival to the last one's, so without the first chunk's tokens."""
        if self.tokens is None or self._first is None or self._chunks < 2:
            return None, None
        untimed = self._first.token_count or len(self._first.ids) or 1
        if self.estimates_first_chunk:
            share = len(self._first.text) / self._characters
            if share > _MOST_ESTIMATED:
                return None, None
            untimed = max(1, round(share * self.tokens))
        if untimed >= self.tokens:
            return None, None
        return self.tokens - untimed, round(self._last_arrived - self._first.arrived, 7)
