"""Why this speed? Where a run's time went, and what to change.

All of it comes from the totals and the plain speed that give the speed-up, so no figure can contradict that one.
"""

from collections.abc import Sequence
from typing import NamedTuple

from draftscope.app.analysis import theory
from draftscope.app.analysis.labels import counted, milliseconds, number, percent
from draftscope.app.analysis.plain_run import is_plain, plain_caption
from draftscope.app.analysis.scene import Scene
from draftscope.app.drafters.registry import kind_named
from draftscope.app.settings.schema import DECLARED, MAX_K, Settings
from draftscope.app.trace.cursor import Frame
from draftscope.app.trace.metrics import Totals

CAVEAT = "Hit rates carry over to another engine or machine. Timings don't."

PASSES = "one pass a round"
DRAFTING, WIDENING = "drafting right guesses", "checking right guesses"
BLOCKS = "drafting the blocks"  # which costs the same however many of a block's guesses are used, or right
RIGHT_GUESSES = "right guesses"  # both of those, where a server doesn't time them apart
WRONG_GUESSES, OVERHEAD = "wrong guesses", "bookkeeping"

_SMALL_LOSS = 5  # percent of the time
_TIMING_NOISE = 0.1
_WORTHWHILE = 1.05  # a gain that advice may promise
_GUESSES = DECLARED["k"].label


class Part(NamedTuple):
    name: str
    seconds: float
    percent: int  # rounded so that the parts add up to 100


class Diagnosis(NamedTuple):
    totals: Totals  # of the rounds that this run timed itself
    plain_s: float  # for the same tokens
    parts: tuple[Part, ...]  # the passes that even free guesses would need, then the losses
    break_even: float | None  # a hit rate; None if none would pay, and 0 if any would
    ceiling: float
    settings: Settings
    block_size: int = 0  # if one pass of the drafter makes all of a round's guesses

    @property
    def speed_up(self) -> float:
        return self.plain_s / self.totals.seconds

    @property
    def hit_rate(self) -> float:
        return self.totals.hit_rate or 0.0

    @property
    def main_loss(self) -> Part:
        return max(self.parts[1:], key=lambda part: (part.percent, part.seconds))

    @property
    def round_cost(self) -> float:
        """In plain passes."""
        return self.totals.tokens_per_round / self.speed_up if self.totals.tokens_per_round else 0.0

    @property
    def block_cost(self) -> float:
        """Of drafting one block, in plain passes. 0 for a drafter that guesses one token at a time."""
        pass_s = self.plain_s / self.totals.emitted
        return self.totals.draft_s / pass_s / self.totals.drafted_by_depth[0] if self.block_size else 0.0

    @property
    def guess_cost(self) -> float:
        """What one more position added to a round, in plain passes: checking it, and drafting it unless in a block."""
        added = (self.round_cost - 1) * self.totals.rounds - self.block_cost * self.totals.drafted_by_depth[0]
        return max(0.0, added) / self.totals.drafted_positions

    @property
    def most_guesses(self) -> int:
        return min(MAX_K, self.block_size - 1) if self.block_size else MAX_K

    @property
    def doubtful(self) -> bool:
        """A round includes a pass, so it can be much the quicker only if the machine's speed changed."""
        return self.round_cost < 1 - _TIMING_NOISE


def own_totals(frame: Frame) -> Totals:
    """Without the rounds that a branch copied, which were timed in another run."""
    return frame.judged_totals.since(frame.trace.totals[min(frame.trace.inherited_rounds, frame.judged_rounds)])


def _whole_percents(amounts: Sequence[float]) -> list[int]:
    exact = [100 * amount / sum(amounts) for amount in amounts]
    by_remainder = sorted(range(len(exact)), key=lambda index: exact[index] % 1, reverse=True)
    rounded_up = by_remainder[: 100 - sum(map(int, exact))]
    return [int(share) + (index in rounded_up) for index, share in enumerate(exact)]


def _split_time(totals: Totals, pass_s: float, by_phase: bool, in_blocks: bool) -> tuple[Part, ...]:
    """Each guess bears an equal share of what the passes took beyond plain ones, and of drafting that grows with it."""
    right = totals.accepted / totals.drafted
    passes_s = min(totals.verify_s, totals.rounds * pass_s)
    widening_s = totals.verify_s - passes_s
    guessing_s = totals.draft_s * (not in_blocks) + widening_s
    seconds = {PASSES: passes_s}
    drafting = {BLOCKS: totals.draft_s} if in_blocks else {DRAFTING: totals.draft_s * right}
    seconds |= drafting | {WIDENING: widening_s * right} if by_phase else {RIGHT_GUESSES: guessing_s * right}
    seconds[WRONG_GUESSES] = guessing_s * (1 - right)
    if by_phase or totals.other_s:
        seconds[OVERHEAD] = totals.other_s
    return tuple(map(Part, seconds, seconds.values(), _whole_percents(list(seconds.values()))))


def _accepted_at(totals: Totals, hit_rate: float) -> float:
    """How many guesses these rounds would have had accepted at another hit rate.

    Real guesses aren't independent, and a tree's branches differ in depth. So the formula gives only the shape, which
    is stretched through three known points: none right, the run as it was, and all right.
    """

    def formula(rate: float) -> float:
        return sum(rounds * rate**depth for depth, rounds in enumerate(totals.drafted_by_depth, 1))

    measured = totals.hit_rate or 0.0
    if hit_rate == measured:
        return totals.accepted
    if hit_rate < measured:
        return totals.accepted * formula(hit_rate) / formula(measured)
    gained = (formula(hit_rate) - formula(measured)) / (formula(1) - formula(measured))
    return totals.accepted + gained * (totals.drafted_positions - totals.accepted)


def diagnose(frame: Frame) -> Diagnosis | None:
    """None until there are guesses and a plain speed to weigh them against."""
    totals = own_totals(frame)
    speed = frame.plain_speed
    header = frame.trace.header
    if not (speed and totals.drafted and totals.tokens_per_s) or "times" in header.lacks:
        return None

    def speed_up_at(hit_rate: float) -> float:
        return (totals.emitted - totals.accepted + _accepted_at(totals, hit_rate)) / speed / totals.seconds

    by_phase = "phase times" not in header.lacks
    block_size = header.drafter.block_size * by_phase
    parts = _split_time(totals, 1 / speed, by_phase, block_size > 0)
    break_even = theory.lowest_paying_hit_rate(speed_up_at)
    return Diagnosis(totals, totals.emitted / speed, parts, break_even, speed_up_at(1), header.settings, block_size)


def duration(seconds: float) -> str:
    return milliseconds(seconds) if seconds < 1 else f"{seconds:,.1f} s"


def break_even_words(hit_rate: float | None) -> str:
    if hit_rate is None:
        return "no hit rate would pay"
    if hit_rate == 0:
        return "a round costs no more than a plain pass"
    return "breaks even below 1%" if hit_rate < 0.01 else f"breaks even at {percent(hit_rate)}"


def loss_words(found: Diagnosis) -> str:
    loss = found.main_loss
    if loss.percent < _SMALL_LOSS:
        return "Little time is lost."
    return f"Main loss: {loss.name}, {loss.percent}% of the time."


def _better_guesses(found: Diagnosis) -> int:
    """How many more guesses the formula would make, or fewer if negative. 0 if that wouldn't be worth it."""
    now = round(found.totals.drafted_positions / found.totals.drafted_by_depth[0])
    best = theory.best_k(found.hit_rate, found.guess_cost, found.most_guesses, found.block_cost)
    speeds = [theory.speed_up(found.hit_rate, k, found.guess_cost, 1 + found.block_cost) for k in (now, best)]
    return best - now if best and speeds[1] > _WORTHWHILE * speeds[0] else 0


def _server_advice(found: Diagnosis) -> str:
    if change := _better_guesses(found):
        return f"Have the server make {'more' if change > 0 else 'fewer'} guesses a round."
    return "More speed needs a drafter on the server that is cheaper or right more often."


def _remedy(found: Diagnosis) -> str:
    settings = found.settings
    kind = kind_named(found.settings.drafter)
    loss = found.main_loss.name if found.main_loss.percent >= _SMALL_LOSS else None
    if loss == WIDENING and settings.kernels in ("portable", "stock"):
        return f"Set {DECLARED['kernels'].label} to auto, which makes a wide pass cheaper."
    if loss in (DRAFTING, BLOCKS) and DECLARED["draft_int8"] in kind.settings and not settings.draft_int8:
        return f"Turn on “{DECLARED['draft_int8'].label}”, which makes guesses cheaper."
    if loss == WRONG_GUESSES and settings.branches > 1:
        return f"Lower {DECLARED['tree_nodes'].label}: only one branch of a tree can count."
    if settings.k != "auto":
        change = _better_guesses(found)
        if change < 0 and settings.k > 1:
            return f"Lower {_GUESSES}, or set it to auto, so that fewer guesses follow a wrong one."
        if change > 0 and found.block_size:
            return f"A block costs the same however much of it is checked: raise {_GUESSES}, or set it to auto."
        if found.speed_up < 1:
            return f"Try another drafter, or set {_GUESSES} to auto, which stops guessing when it loses."
        if change > 0 and settings.k < MAX_K:
            return f"The hit rate is high enough to go further: raise {_GUESSES}, or set it to auto."
    if loss == BLOCKS:
        return "Fewer guesses wouldn't make a block cheaper. Try a smaller drafter, such as a head or lookup."
    if loss == DRAFTING and kind.reads != "text":
        is_head = kind.reads in ("hidden states", "layers")
        return f"Try a cheaper drafter, such as {'' if is_head else 'an MTP head or '}lookup."
    return "More speed needs a drafter that is cheaper or right more often."


def advice(found: Diagnosis) -> str:
    """It names controls by their labels, and never asks for what is set already."""
    if found.doubtful:
        return "The rounds were quicker than plain passes, so the machine's speed changed between them. Run it again."
    remedy = _server_advice(found) if found.settings.server else _remedy(found)
    return f"Guessing doesn't pay here. {remedy}" if found.speed_up < 1 else remedy


def diagnosis_caption(scene: Scene) -> str:
    found = diagnose(scene.frame)
    if found is None:
        return plain_caption(scene.frame) if is_plain(scene.frame) else ""
    return f"{loss_words(found)} {advice(found)}"


def diagnosis_description(scene: Scene) -> str:
    found = diagnose(scene.frame)
    if found is None:
        return diagnosis_caption(scene) or "No round with guesses has been timed against plain decoding."
    parts = ", ".join(f"{part.name} {part.percent}%" for part in found.parts)
    return (
        f"{counted(found.totals.emitted, 'token')} took {duration(found.totals.seconds)}, against "
        f"{duration(found.plain_s)} for plain decoding: {parts}. Hit rate {percent(found.hit_rate)}; "
        f"{break_even_words(found.break_even)}. {diagnosis_caption(scene)}"
    )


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
        "why_wrong_share": next(f"{part.percent}%" for part in found.parts if part.name == WRONG_GUESSES),
    }
