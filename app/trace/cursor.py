"""A position in a trace. A frame is computed from the position alone, so the way there can't matter.

Step 0 is the bare prompt and step 1 the first token. Then come four steps a round, and one for the end.
"""

import math
from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from functools import cached_property

from draftscope.app.trace.events import CacheLengths
from draftscope.app.trace.metrics import Totals, first_difference, ratio
from draftscope.app.trace.rounds import Phase, Round, TokenRef
from draftscope.app.trace.trace import Trace

BLOCK_FILLED = 0.8  # the share of the drafting step after which a block's guesses show, all at once

_FIRST_ROUND_STEP = 2
_PHASES = tuple(Phase)  # views ask for a frame's phase hundreds of times a frame, and an enum is slow to index


def step_of(round_index: int, phase: Phase) -> int:
    return _FIRST_ROUND_STEP + len(_PHASES) * round_index + phase


@dataclass(frozen=True)
class Frame:
    """A run as it stands at one step, and a fraction of the way into it."""

    trace: Trace
    step: int
    fraction: float = 1.0  # of the motion from the step before to this one; 1 is at rest

    @property
    def at_end(self) -> bool:
        return self.trace.end is not None and self.step == self.trace.steps - 1

    @property
    def round_index(self) -> int:
        """The round on show, or -1 before the first. The end goes on showing the last round."""
        return max(-1, (self.step - self.at_end - _FIRST_ROUND_STEP) // len(_PHASES))

    @property
    def phase(self) -> Phase | None:
        offset = self.step - self.at_end - _FIRST_ROUND_STEP
        return _PHASES[offset % len(_PHASES)] if offset >= 0 else None

    @cached_property
    def round(self) -> Round | None:
        """The current round, without anything that happens later in it."""
        return None if self.phase is None else self.trace.rounds[self.round_index].as_of(self.phase)

    @property
    def drafts_a_block(self) -> bool:
        """Whether one pass of the drafter made all of this round's guesses. A typed guess is no block."""
        header = self.trace.header
        round_ = self.round
        own = round_ and round_.guesses and round_.drafted.drafter == header.settings.drafter
        return bool(header.drafter.block_size and own)

    @property
    def shown_guesses(self) -> int:
        count = len(self.round.guesses) if self.round else 0
        if self.phase != Phase.DRAFT:
            return count
        if self.drafts_a_block:
            return count if self.fraction >= BLOCK_FILLED else 0
        return math.ceil(count * self.fraction)

    @property
    def whole_rounds(self) -> int:
        return max(0, self.round_index + (self.phase == Phase.COMMIT))

    @property
    def totals(self) -> Totals:
        return self.trace.totals[self.whole_rounds]

    @property
    def token_count(self) -> int:
        return self.totals.emitted + 1 if self.step > 0 and self.trace.prefill else 0

    @property
    def tokens(self) -> list[int]:
        return self.trace.tokens[: self.token_count]

    @property
    def caches(self) -> CacheLengths:
        if self.round is not None:
            return (self.round.committed or self.round.verified or self.round.drafted).caches
        return self.trace.prefill.caches if self.step > 0 and self.trace.prefill else CacheLengths(0, None)

    @property
    def judged_rounds(self) -> int:
        """Rounds whose verdicts are on show. Numbers count a round from then on, to match the picture."""
        return min(self.trace.whole_rounds, self.whole_rounds + (self.phase == Phase.JUDGE))

    @property
    def judged_totals(self) -> Totals:
        return self.trace.totals[self.judged_rounds]

    @property
    def plain_speed(self) -> float | None:
        return self.trace.plain_speed_after(self.judged_rounds)

    @property
    def speed_up(self) -> float | None:
        return ratio(self.judged_totals.tokens_per_s, self.plain_speed)

    @property
    def plain_token_count(self) -> int | None:
        """How many tokens plain decoding writes in the time that the committed ones took."""
        speed = self.trace.plain_speed_after(self.whole_rounds)
        totals = self.totals
        if not (speed and totals.timed_tokens):
            return None
        return 1 + totals.emitted - totals.timed_tokens + round(totals.seconds * speed)

    @property
    def same_as_plain(self) -> bool | None:
        """Whether the tokens are plain decoding's. None without a plain run, or when sampling."""
        baseline = self.trace.baseline
        if baseline is None or not self.trace.header.settings.greedy:
            return None
        if self.at_end and self.trace.end and self.trace.end.stop not in ("cancelled", "error"):
            return self.tokens == baseline.token_ids
        return first_difference(self.tokens, baseline.token_ids) is None

    def round_at(self, index: int) -> Round:
        assert self.round is not None
        return self.round if index == self.round_index else self.trace.rounds[index]

    def shows(self, ref: TokenRef) -> bool:
        if ref.round < 0:
            return ref.slot < len(self.trace.header.prompt_ids) if ref.kind == "prompt" else self.token_count > 0
        if ref.round > self.round_index:
            return False
        round_ = self.round_at(ref.round)
        if ref.kind == "guess":
            return ref.slot < (self.shown_guesses if ref.round == self.round_index else len(round_.guesses))
        return round_.verified is not None and ref.slot <= len(round_.guesses)

    # Each move gives the step to go to.

    def to_step(self, step: int) -> int:
        return max(0, min(step, self.trace.steps - 1))

    def to_round(self, index: int) -> int:
        return self.to_step(step_of(index, Phase.JUDGE) if index >= 0 else 1)

    def next_round(self) -> int:
        """The step of the next round's judging, which shows the most of it."""
        if self.step == 0:
            return self.to_step(1)
        return self.to_round(self.round_index + (self.phase is None or self.phase >= Phase.JUDGE))

    def previous_round(self) -> int:
        if self.phase is None:
            return 0
        return self.to_round(self.round_index - (self.phase <= Phase.JUDGE))

    def next_rejection(self) -> int:
        rejections = self.trace.rejections
        index = bisect_right(rejections, self.step, key=lambda round_: step_of(round_, Phase.JUDGE))
        return self.to_round(rejections[index]) if index < len(rejections) else self.step

    def previous_rejection(self) -> int:
        rejections = self.trace.rejections
        index = bisect_left(rejections, self.step, key=lambda round_: step_of(round_, Phase.JUDGE))
        return self.to_round(rejections[index - 1]) if index else self.step


def last_frame(trace: Trace) -> Frame:
    return Frame(trace, trace.steps - 1)
