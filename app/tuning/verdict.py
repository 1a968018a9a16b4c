"""The verdict in words, with the reason for it from the measured costs."""

from collections.abc import Sequence

from draftscope.app.analysis.labels import counted, percent
from draftscope.app.analysis.ngram_mod import NGRAM_MOD
from draftscope.app.analysis.theory import SMALLEST_GAIN
from draftscope.app.analysis.width_costs import WidthCosts
from draftscope.app.tuning.drafts import is_same_model
from draftscope.app.tuning.results import (
    FEWEST_TURNS,
    LOOKUP,
    DraftSource,
    KindVerdict,
    MeasuredSpeedUp,
    Outcome,
    Trial,
    TuneResult,
    WholeRequest,
)
from draftscope.app.tuning.simulation import Survey

_EXAMPLE_WIDTH = 4
_KINDS_NAMED = 4


def by_outcome(candidates: Sequence[Trial]) -> list[Trial]:
    """The trials, best first: a sure gain before a larger one that may be noise, an open case before a sure loss."""
    outcomes = [*Outcome, None]
    return sorted(
        candidates, key=lambda each: (outcomes.index(each.measured and each.measured.outcome), -(each.speed_up or 0))
    )


def _width_cost(widths: WidthCosts, users: int) -> str:
    cost = widths.in_passes(_EXAMPLE_WIDTH)
    if users > 1:
        return f"pass over {_EXAMPLE_WIDTH} tokens for each of {users} users costs {cost:.1f} plain ones"
    return f"pass over {_EXAMPLE_WIDTH} tokens costs {cost:.1f} single ones"


def _guess_cost(survey: Survey, widths: WidthCosts) -> float:
    return survey.guess_s / widths.at(1)


def reason_for_no_gain(survey: Survey, widths: WidthCosts, target: str) -> str:
    """The largest loss, in words. A guess pays if its chance exceeds the cost of making it and of checking it."""
    name = survey.source.name
    guess = _guess_cost(survey, widths)
    cost = f"a guess costs {guess:.2f} passes of the target and can save one at most"
    if survey.source.draft_model and is_same_model(survey.source.draft_model, target):
        return "the draft model is the same file as the target, so a guess costs as much as the pass it could save"
    wide = widths.in_passes(_EXAMPLE_WIDTH)
    misses = f"only {percent(survey.hit_rate)} of the first guesses of {name} are right"
    if survey.source.drafter == LOOKUP:
        misses = f"the replies repeat too little: {name} finds only {percent(survey.hit_rate)} of their tokens"
    losses = [
        (guess, f"{name} is too slow: {cost}"),
        ((wide - 1) / (_EXAMPLE_WIDTH - 1), f"a {_width_cost(widths, survey.users)}"),
        (1 - survey.hit_rate, misses),
    ]
    return max(losses)[1]


def verdict(leader: Trial, outcome: Outcome, reason: str, users: int = 1) -> str:
    assert leader.measured is not None
    choice = leader.choice.in_words
    measured = leader.measured
    for_whom = f" for {users} users" if users > 1 else ""
    if outcome is Outcome.PAYS:
        return f"Use {choice}: {measured.in_words}{for_whom}."
    if outcome is Outcome.CANT_TELL:
        few = f", in only {counted(measured.turns, 'run')}" if measured.turns < FEWEST_TURNS else ""
        seen = f"{choice} was {measured.in_words}{few}"
        return f"Can't tell whether speculation pays here{for_whom}: {seen}. More minutes or more prompts may tell."
    because = f", because {reason}" if reason else ""
    best_try = f"The best try, {leader.choice.name}, was {measured.in_words}."
    return f"Speculation doesn't pay here{for_whom}{because}. {best_try}"


def _whole_request_caveat(outcome: Outcome, whole: WholeRequest) -> str:
    """What to add if decoding gains and the whole request doesn't."""
    if outcome is not Outcome.PAYS or whole.measured.outcome is Outcome.PAYS:
        return ""
    gains = "doesn't gain" if whole.measured.outcome is Outcome.DOESNT_PAY else "may not gain"
    words = f"But that is decoding alone. With its prefill, a whole request {gains}: it was {whole.measured.in_words}"
    return words + (", on replies that were cut short." if whole.worked_out else ".")


def _kinds_caveats(outcome: Outcome, kinds: Sequence[KindVerdict]) -> list[str]:
    """What to add for the kinds of prompt whose flat answer isn't the verdict."""
    caveats = []
    for other in (Outcome.PAYS, Outcome.DOESNT_PAY):
        names = [each.kind for each in kinds if each.outcome is other]
        if names and other is not outcome:
            more = [f"{len(names) - _KINDS_NAMED} more"] if len(names) > _KINDS_NAMED else []
            caveats.append(f"By kind of prompt, it {other.value} on: {', '.join(names[:_KINDS_NAMED] + more)}.")
    return caveats


def full_verdict(
    result: TuneResult, outcome: Outcome, surveys: Sequence[Survey], widths: WidthCosts, is_draft_given: bool
) -> str:
    """The verdict, where the whole request or a kind of prompt disagrees, and why the user's own draft model lost."""
    assert result.leader and result.whole_request
    order = [each.choice.source for each in result.candidates]
    telling = min(surveys, key=lambda each: (each.source.drafter == LOOKUP, order.index(each.source)), default=None)
    reason = reason_for_no_gain(telling, widths, result.target) if telling else ""
    sentences = [
        verdict(result.leader, outcome, reason, result.conditions.users),
        _whole_request_caveat(outcome, result.whole_request),
        *_kinds_caveats(outcome, result.by_kind if len(result.by_kind) > 1 else []),
    ]
    if telling and telling.source.draft_model and is_draft_given and outcome is not Outcome.DOESNT_PAY:
        sentences.append(loss_note(telling, result.candidates, widths, result.target) or "")
    return " ".join(filter(None, sentences))


def _name(survey: Survey) -> str:
    return "Lookup" if survey.source == DraftSource(LOOKUP) else survey.source.name


def loss_note(survey: Survey, candidates: Sequence[Trial], widths: WidthCosts, target: str) -> str | None:
    """Why a drafter doesn't pay, if its real runs or else all its predictions say so."""
    own = [each for each in candidates if each.choice.source == survey.source and not each.choice.lookup_k]
    measured = own[0].measured if own else None
    because = f"because {reason_for_no_gain(survey, widths, target)}"
    if measured and measured.outcome is Outcome.DOESNT_PAY:
        return f"{_name(survey)} doesn't pay, {because}."
    if not measured and all((each.predicted or 0) < SMALLEST_GAIN for each in own):
        return f"{_name(survey)} doesn't pay by the prediction, {because}."
    return None


def _hits_note(survey: Survey, widths: WidthCosts) -> str:
    if survey.source.drafter == LOOKUP:
        return f"{_name(survey)} finds {percent(survey.hit_rate)} of the tokens."
    return (
        f"{_name(survey)} gets {percent(survey.hit_rate)} right, at {_guess_cost(survey, widths):.2f} passes a guess."
    )


def drafter_notes(surveys: Sequence[Survey], candidates: Sequence[Trial], widths: WidthCosts, target: str) -> list[str]:
    """The cost of width, and then a sentence on each drafter."""
    firsts: dict[DraftSource, Survey] = {}
    for survey in surveys:
        firsts.setdefault(survey.source, survey)
    notes = [f"A {_width_cost(widths, max((each.users for each in surveys), default=1))}."]
    for source, survey in firsts.items():
        notes.append(loss_note(survey, candidates, widths, target) or _hits_note(survey, widths))
        if source.variant == NGRAM_MOD:
            notes.append(
                f"{NGRAM_MOD} is llama.cpp's default. It was tried with no memory of earlier requests, "
                "and gains more on a server whose requests repeat each other."
            )
    return notes


def run_notes(measured: MeasuredSpeedUp) -> list[str]:
    if not (measured.changed and measured.outcome is Outcome.PAYS):
        return []
    return [
        f"The greedy text changed in {measured.changed} of {counted(measured.compared, 'run')}: "
        "a wide pass rounds differently from a single one, which can tip a near-tie."
    ]
