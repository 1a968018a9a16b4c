"""A position in a trace. A frame is computed from the position alone, so the way there can't matter.

Step 0 is the bare prompt and step 1 the first token. Then come four steps a round, and one for the end.
Drafting and judging go in beats, a guess at a time, and the cursor can also rest after each of those.
A user's own rule runs before its verdicts, and the cursor can rest at each of its lines too.
"""

import math
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile

from draftscope.app.settings.schema import SHARED_NOISE_RULE
from draftscope.app.trace.events import CacheLengths, Step, Verdict
from draftscope.app.trace.metrics import Totals, first_difference, ratio
from draftscope.app.trace.rounds import Fate, Phase, Round, TokenRef
from draftscope.app.trace.trace import Trace

BLOCK_FILLED = 0.8  # the share of the drafting step after which a block's guesses show, all at once
LANDED = 0.8  # the share of its beat after which a guess or a verdict has arrived
# The share of a judging step in which a user's lines run. It is too small for any picture to move meanwhile.
LINES = 1e-3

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

    @cached_property
    def beats(self) -> int:
        """The equal parts of this step.

        Drafting has one for the newest token, then one for each level of guesses, or one for a whole block.
        Judging has one for each verdict, and a last for what follows from them.
        """
        if self.round and self.phase == Phase.DRAFT:
            return 2 if self.drafts_a_block else max(self.round.depths, default=0) + 1
        if self.round and self.round.judged and self.phase == Phase.JUDGE:
            return len(self.round.judged.verdicts) + 1
        return 1

    @cached_property
    def landed(self) -> int:
        """The beats whose outcome has arrived."""
        return min(self.beats, math.floor(self.fraction * self.beats + 1 - LANDED + 1e-9))

    @property
    def last_landing(self) -> "Frame":
        """The frame at rest after the last beat that has landed, for what changes with each guess but doesn't move."""
        if self.landed or not self.step:
            return replace(self, fraction=max(1, self.landed) / self.beats)
        return Frame(self.trace, self.step - 1)

    def after_guess(self, number: int) -> "Frame":
        """This step once it has drafted or judged so many guesses. With 0, or more than it has, it is whole."""
        beat = number + (self.phase == Phase.DRAFT)
        return replace(self, fraction=beat / self.beats if number > 0 and beat < self.beats else 1.0)

    @property
    def guess_number(self) -> int:
        """The inverse of `after_guess`."""
        return 0 if self.landed == self.beats else max(0, self.landed - (self.phase == Phase.DRAFT))

    @property
    def steps(self) -> tuple[Step, ...]:
        """The lines that a user's rule ran in this round, once it is being judged."""
        return self.round.judged.steps if self.round and self.round.judged else ()

    @property
    def runs_lines(self) -> bool:
        return self.phase == Phase.JUDGE and self.fraction <= LINES + 1e-9 and bool(self.steps)

    @property
    def shown_steps(self) -> tuple[Step, ...]:
        steps = self.steps
        return steps[: math.ceil(self.fraction / LINES * len(steps) - 1e-3)] if self.runs_lines else steps

    def at_line(self, number: int) -> "Frame":
        """This judging step once so many of its lines have run."""
        return replace(self, fraction=LINES * (number / len(self.steps)))

    @property
    def is_rest(self) -> bool:
        """Whether the cursor can rest here."""
        return self == (self.at_line(len(self.shown_steps)) if self.runs_lines else self.after_guess(self.guess_number))

    @cached_property
    def shown_guesses(self) -> int:
        count = len(self.round.guesses) if self.round else 0
        if self.round is None or self.phase != Phase.DRAFT:
            return count
        if self.drafts_a_block:
            return count if self.fraction >= BLOCK_FILLED else 0
        return len(list(takewhile(lambda depth: depth < self.landed, self.round.depths)))

    @property
    def shown_verdicts(self) -> int:
        count = len(self.round.judged.verdicts) if self.round and self.round.judged else 0
        return min(count, self.landed) if self.phase == Phase.JUDGE else count

    @property
    def landed_verdicts(self) -> list[Verdict]:
        return self.round.judged.verdicts[: self.shown_verdicts] if self.round and self.round.judged else []

    @property
    def settled(self) -> bool:
        """Whether all of the round's outcome has arrived: the target's own token, and what is thrown away."""
        return self.phase == Phase.COMMIT or (self.phase == Phase.JUDGE and self.landed == self.beats)

    def guess_fate(self, slot: int) -> Fate:
        """The fate that a guess of this round shows. It stays drafted until its verdict lands."""
        assert self.round is not None
        known = self.settled or any(verdict.guess == slot for verdict in self.landed_verdicts)
        return self.round.guess_fate(slot) if known else Fate.DRAFTED

    @property
    def whole_rounds(self) -> int:
        return max(0, self.round_index + (self.phase == Phase.COMMIT))

    @property
    def totals(self) -> Totals:
        return self.trace.totals[self.whole_rounds]

    @property
    def token_count(self) -> int:
        return self.trace.tokens_after(self.whole_rounds) if self.step > 0 else 0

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
        return min(self.trace.whole_rounds, max(0, self.round_index + self.settled))

    @property
    def judged_totals(self) -> Totals:
        return self.trace.totals[self.judged_rounds]

    @property
    def judged_token_count(self) -> int:
        return self.trace.tokens_after(self.judged_rounds) if self.step > 0 else 0

    @property
    def plain_speed(self) -> float | None:
        return self.trace.plain_speed_after(self.judged_rounds)

    @property
    def speed_up(self) -> float | None:
        if self.trace.lacks.isdisjoint({"times", "token counts"}):
            return ratio(self.judged_totals.tokens_per_s, self.plain_speed)
        told = self.trace.end.totals if self.trace.end else None  # only the engine's totals give a speed
        return ratio(ratio(told.timed_tokens, told.seconds), self.plain_speed) if told else None

    @property
    def plain_token_count(self) -> int | None:
        """How many tokens plain decoding writes in the time that the judged rounds took."""
        speed = self.plain_speed
        totals = self.judged_totals
        if not (speed and totals.timed_tokens):
            return None
        return self.judged_token_count - totals.timed_tokens + round(totals.seconds * speed)

    @property
    def same_as_plain(self) -> bool | None:
        """Whether the tokens are plain decoding's. None without a plain run, or when sampling without shared noise."""
        baseline = self.trace.baseline
        settings = self.trace.header.settings
        if baseline is None or not (settings.greedy or settings.rule == SHARED_NOISE_RULE):
            return None
        if self.at_end and self.trace.finished:
            return self.tokens == baseline.token_ids
        return first_difference(self.tokens, baseline.token_ids) is None

    def round_at(self, index: int) -> Round:
        assert self.round is not None
        return self.round if index == self.round_index else self.trace.rounds[index]

    def shows(self, ref: TokenRef) -> bool:
        if ref.kind == "prompt":
            return ref.slot < len(self.trace.header.prompt_ids)
        if ref.round < 0:
            return self.step > 0 and self.trace.first_choice is not None
        if ref.round > self.round_index:
            return False
        round_ = self.round_at(ref.round)
        if ref.kind == "guess":
            return ref.slot < (self.shown_guesses if ref.round == self.round_index else len(round_.guesses))
        return round_.verified is not None and ref.slot <= len(round_.guesses)

    # Each move gives the step to go to, or a frame within one.

    def to_step(self, step: int) -> int:
        return max(0, min(step, self.trace.steps - 1))

    def next_phase(self) -> int:
        """From a rest within a step, that is the step's own end."""
        return self.to_step(self.step + 1) if self.fraction == 1 else self.step

    def previous_phase(self) -> int:
        return self.to_step(self.step - 1)

    def next_guess(self) -> "Frame":
        """The next place at which the cursor can rest: a guess on, or else a step."""
        if self.fraction < 1:
            return self.after_guess(self.guess_number + 1)
        step = self.to_step(self.step + 1)
        return self if step == self.step else Frame(self.trace, step).after_guess(1)

    def previous_guess(self) -> "Frame":
        if self.runs_lines:
            return Frame(self.trace, self.previous_phase())
        number = self.guess_number or self.beats - (self.phase == Phase.DRAFT)
        return self.after_guess(number - 1) if number > 1 else Frame(self.trace, self.previous_phase())

    def next_line(self) -> "Frame":
        """Like `next_guess`, but through each line of a user's rule before its verdicts."""
        if self.runs_lines and len(self.shown_steps) < len(self.steps):
            return self.at_line(len(self.shown_steps) + 1)
        following = self.next_guess()
        begins_judging = following.step != self.step and following.phase == Phase.JUDGE
        return following.at_line(1) if begins_judging and following.steps else following

    def previous_line(self) -> "Frame":
        if self.runs_lines and len(self.shown_steps) > 1:
            return self.at_line(len(self.shown_steps) - 1)
        preceding = self.previous_guess()
        leaves_verdicts = preceding.step != self.step and self.phase == Phase.JUDGE and not self.runs_lines
        return self.at_line(len(self.steps)) if leaves_verdicts and self.steps else preceding

    def to_round(self, index: int) -> int:
        return self.to_step(step_of(index, Phase.JUDGE) if index >= 0 else 1)

    def next_round(self) -> int:
        """The step of the next round's judging, which shows the most of it."""
        if self.step == 0:
            return self.to_step(1)
        return self.to_round(self.round_index + (self.phase is None or self.settled))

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
