"""Why this speed? Where a run's time went, and what to change."""

from typing import NamedTuple

from app.analysis import theory
from app.analysis.labels import percent
from app.drafters.registry import kind_named
from app.settings.schema import DECLARED, Settings
from app.trace.cursor import Frame
from app.trace.metrics import Totals
from app.trace.rounds import Round

CAVEAT = "Hit rates carry over to another engine or machine. Timings don't."


class Diagnosis(NamedTuple):
    useful_s: float  # one plain pass a round, and the cost of the guesses that were accepted
    wasted_s: float  # the cost of the others: drafting them, and widening the pass for them
    overhead_s: float  # judging, committing and rolling back
    main_loss: str
    break_even: float | None
    ceiling: float
    advice: str


class Miss(NamedTuple):
    guess: int
    correction: int
    near: bool  # the target nearly chose the guess


def miss_of(round_: Round) -> Miss:
    assert round_.verified is not None
    guess = round_.guesses[round_.rejected[-1]]
    output, correction = round_.verified.outputs[guess.parent + 1], round_.output_token(guess.parent + 1)
    return Miss(guess.token, correction, (output.p_of(guess.token) or 0.0) >= output.p[0] / 3)


def _advice(loss: str, totals: Totals, settings: Settings, break_even: float | None) -> str:
    if break_even is None or (totals.hit_rate or 0) < break_even:
        return "This drafter doesn't pay here: try another, or k = auto, which stops guessing when it loses."
    if loss == "wider passes" and settings.kernels != "auto":
        return "Set the kernels to auto, which makes a wide pass cheaper."
    if loss == "slow drafting":
        quantize = DECLARED["draft_int8"] in kind_named(settings.drafter).settings and not settings.draft_int8
        return "Quantize the drafter to int8." if quantize else "Try a cheaper drafter: an MTP head, or lookup."
    if settings.k == "auto":
        return "k already adapts, so more speed needs a drafter that is right more often."
    if loss == "wrong guesses":
        return "Lower k, or set it to auto, so that fewer guesses follow a wrong one."
    return "Raise k, or set it to auto: most guesses are right." if (totals.hit_rate or 0) > 0.8 else "Set k to auto."


def diagnose(frame: Frame) -> Diagnosis | None:
    """None until there are guesses and a plain speed to weigh them against."""
    trace, totals = frame.trace, frame.totals
    inherited = trace.totals[min(trace.inherited_rounds, frame.whole_rounds)]
    rounds, drafted = totals.rounds - inherited.rounds, totals.drafted - inherited.drafted
    if not (trace.plain_speed and drafted and totals.seconds):
        return None
    plain_s = 1 / trace.plain_speed
    right = (totals.accepted - inherited.accepted) / drafted
    widening_s = max(0.0, totals.verify_s - rounds * plain_s)
    wasted_s = (totals.draft_s + widening_s) * (1 - right)
    losses = {
        "wrong guesses": wasted_s,
        "slow drafting": totals.draft_s * right,
        "wider passes": widening_s * right,
        "overhead": totals.other_s,
    }
    loss = max(losses, key=losses.__getitem__)
    k, round_cost = drafted / rounds, totals.seconds / rounds / plain_s
    break_even = theory.break_even_hit_rate(k, round_cost)
    return Diagnosis(
        totals.seconds - wasted_s - totals.other_s,
        wasted_s,
        totals.other_s,
        f"{loss}, {percent(losses[loss] / totals.seconds)} of the time",
        break_even,
        (k + 1) / round_cost,
        _advice(loss, totals, trace.header.settings, break_even),
    )
