"""Why this speed? Where a run's time went.

All of it comes from the totals and the plain speed that give the speed-up, so no figure can contradict that one.
"""

from collections.abc import Sequence
from typing import NamedTuple

from draftscope.app.analysis.labels import milliseconds, number, percent
from draftscope.app.analysis.plain_source import lent_plain
from draftscope.app.analysis.run_formula import block_size, has_costs, run_formula
from draftscope.app.analysis.scene import Scene
from draftscope.app.analysis.scope import own_totals
from draftscope.app.analysis.theory import Formula
from draftscope.app.analysis.view_info import Facts
from draftscope.app.settings.schema import Settings
from draftscope.app.trace.cursor import Frame
from draftscope.app.trace.events import Header
from draftscope.app.trace.metrics import Totals

CAVEAT = "Hit rates carry over to another engine or machine. Timings don't."

PASSES = "one pass a round"
DRAFTING = "drafting accepted guesses"
WIDENING = "verifying accepted guesses"
BLOCKS = "drafting the blocks"  # which costs the same however many of a block's guesses are used, or accepted
ACCEPTED_GUESSES = "accepted guesses"  # both of those, where a server doesn't time them apart
REJECTED_GUESSES = "rejected guesses"  # with those that were thrown away after them
OVERHEAD = "judge and commit"
GUESSING = "guessing"  # all but the passes, where the guesses aren't known
WHOLE_TIME = "the reply"  # where the rounds aren't known either

TIMING_NOISE = 0.1

_SMALL_LOSS = 5  # percent of the time


class Part(NamedTuple):
    name: str
    seconds: float
    percent: int  # rounded so that the parts add up to 100


class Diagnosis(NamedTuple):
    """A run's time in parts, beside plain decoding's, and the formula with its values."""

    totals: Totals  # of the rounds that this run timed itself
    plain_s: float  # for the same tokens
    parts: tuple[Part, ...]  # the passes that even free guesses would need, then the losses
    speed_up: float
    formula: Formula
    header: Header
    context: int  # tokens, in the middle of the run
    block_size: int = 0  # if one pass of the drafter makes all of a round's guesses
    plain_is_lent: bool = False

    @property
    def settings(self) -> Settings:
        return self.header.settings

    @property
    def hit_rate(self) -> float:
        return self.formula.hit_rate

    @property
    def break_even(self) -> float | None:
        return self.formula.break_even

    @property
    def ceiling(self) -> float:
        return self.formula.with_hit_rate(1).speed_up

    @property
    def pays(self) -> bool:
        return round(self.speed_up, 2) >= 1

    @property
    def bears_out_formula(self) -> bool:
        """Whether the run is on the side of break-even that its hit rate puts it. Real guesses aren't independent."""
        return self.pays == (self.break_even is not None and self.hit_rate >= round(self.break_even, 2))

    @property
    def main_loss(self) -> Part:
        return max(self.parts[1:], key=lambda part: (part.percent, part.seconds))

    @property
    def loses_little(self) -> bool:
        return self.main_loss.percent < _SMALL_LOSS

    @property
    def doubtful(self) -> bool:
        """Whether rounds were quicker than plain passes, which means that the machine's speed changed."""
        return self.speed_up * (1 - TIMING_NOISE) > self.totals.emitted / self.totals.rounds

    def seconds_of(self, name: str) -> float:
        return sum(part.seconds for part in self.parts if part.name == name)


def _whole_percents(amounts: Sequence[float]) -> list[int]:
    exact = [100 * amount / sum(amounts) for amount in amounts]
    by_remainder = sorted(range(len(exact)), key=lambda index: exact[index] % 1, reverse=True)
    rounded_up = by_remainder[: 100 - sum(map(int, exact))]
    return [int(share) + 1 if index in rounded_up else int(share) for index, share in enumerate(exact)]


def parts_of(seconds: dict[str, float]) -> tuple[Part, ...]:
    return tuple(map(Part, seconds, seconds.values(), _whole_percents(list(seconds.values()))))


def _split_time(totals: Totals, pass_s: float, by_phase: bool, in_blocks: bool) -> tuple[Part, ...]:
    """The run's time in parts.

    Each guess bears an equal share of what the passes took beyond plain ones, and of drafting that grows with it.
    """
    accepted = totals.accepted / totals.drafted
    passes_s = min(totals.verify_s, totals.rounds * pass_s)
    widening_s = totals.verify_s - passes_s
    guessing_s = widening_s if in_blocks else totals.draft_s + widening_s
    seconds = {PASSES: passes_s}
    drafting = {BLOCKS: totals.draft_s} if in_blocks else {DRAFTING: totals.draft_s * accepted}
    if by_phase:
        seconds |= drafting | {WIDENING: widening_s * accepted}
    else:
        seconds[ACCEPTED_GUESSES] = guessing_s * accepted
    seconds[REJECTED_GUESSES] = guessing_s * (1 - accepted)
    if by_phase or totals.other_s:
        seconds[OVERHEAD] = totals.other_s
    return parts_of(seconds)


def diagnose(frame: Frame) -> Diagnosis | None:
    """The run's diagnosis up to the cursor. None until there are guesses and a plain speed to weigh them against."""
    speed = frame.plain_speed
    speed_up = frame.speed_up
    if not (speed and speed_up and has_costs(frame)):
        return None
    totals = own_totals(frame)
    header = frame.trace.header
    block = block_size(frame.trace)
    parts = _split_time(totals, 1 / speed, "phase times" not in header.lacks, block > 0)
    context = len(header.prompt_ids) + frame.judged_totals.emitted // 2
    plain_s = totals.timed_tokens / speed
    is_lent = lent_plain(frame.trace) is not None
    return Diagnosis(totals, plain_s, parts, speed_up, run_formula(frame), header, context, block, is_lent)


def duration(seconds: float) -> str:
    return milliseconds(seconds) if seconds < 1 else f"{seconds:,.1f} s"


def break_even_words(hit_rate: float | None) -> str:
    if hit_rate is None:
        return "no hit rate would pay"
    if hit_rate == 0:
        return "a round costs no more than a plain pass"
    return "breaks even below 1%" if hit_rate < 0.01 else f"breaks even at {percent(hit_rate)}"


def doubt_words(plain_is_lent: bool) -> str:
    """For rounds that were quicker than plain passes."""
    again = "Time a plain reply again." if plain_is_lent else "Run it again."
    return f"The rounds were quicker than plain passes, so the machine's speed changed between them. {again}"


def loss_words(found: Diagnosis) -> str:
    loss = found.main_loss
    if found.loses_little:
        return "Little time is lost."
    return f"Main loss: {loss.name}, {loss.percent}% of the time."


def diagnosis_facts(scene: Scene) -> dict[str, str]:
    """What the picture shows, for lessons to quote."""
    found = diagnose(scene.frame)
    if found is None:
        return {}
    return {
        "why_tokens": f"{found.totals.emitted:,}",
        "why_time": duration(found.totals.seconds),
        "why_plain_time": duration(found.plain_s),
        "why_speed_up": number(found.speed_up, 2),
        "why_hit_rate": percent(found.hit_rate),
        "why_break_even": break_even_words(found.break_even),
        "why_ceiling": number(found.ceiling, 2),
        "why_main_loss": found.main_loss.name,
        "why_main_loss_share": f"{found.main_loss.percent}%",
        "why_wrong_share": next(f"{part.percent}%" for part in found.parts if part.name == REJECTED_GUESSES),
    }


FACTS = Facts(
    {
        "why_tokens": "the tokens that were timed",
        "why_time": "their time",
        "why_plain_time": "plain decoding's time for them",
        "why_speed_up": "the speed-up",
        "why_hit_rate": "the hit rate",
        "why_break_even": "where this run breaks even, in words",
        "why_ceiling": "the formula's speed-up at a hit rate of 100%, as in Break-even",
        "why_main_loss": "what lost the most time",
        "why_main_loss_share": "its share of the time",
        "why_wrong_share": "the rejected guesses' share of the time",
    },
    diagnosis_facts,
)
