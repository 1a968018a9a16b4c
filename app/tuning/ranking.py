"""Every setting with its predicted speed-up, and the few that are worth a real run."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product

from draftscope.app.analysis.ngram_mod import NGRAM_MOD, NGRAM_MOD_MOST
from draftscope.app.analysis.theory import SMALLEST_GAIN
from draftscope.app.analysis.width_costs import WidthCosts
from draftscope.app.tuning.results import LOOKUP, DraftConfig, Drafters, DraftSource, Trial
from draftscope.app.tuning.simulation import GUESS_COUNTS, MAX_DRAFTED, THRESHOLDS, Survey, predicted_speed_up

_UNSURVEYED_K = 3
_MOST_LEADERS = 3  # besides ngram-mod
_WORTH_COMBINING = 1.02
_LOOKUPS_COMBINED = 4
# Shares of the best prediction that earn a real run. The model's errors are much alike for drafters of one kind,
# and a weaker one that raced could win by noise alone.
_NEAR = 0.85
_NEAR_OF_ITS_KIND = 0.95


def _guess_counts(survey: Survey) -> list[int]:
    if survey.source.variant == NGRAM_MOD:
        return [NGRAM_MOD_MOST]  # as llama.cpp sets it
    if survey.source.drafter == LOOKUP:
        return [k for k in GUESS_COUNTS if k >= survey.match]
    deepest = max((len(chain.confidences) for chains in survey.chains for chain in chains), default=0)
    return [k for k in GUESS_COUNTS if k <= max(1, min(deepest, MAX_DRAFTED))]


def _alone(survey: Survey, widths: WidthCosts, thresholds: bool) -> Iterator[Trial]:
    has_confidences = not (survey.match or survey.by_round)
    for k, p_min in product(_guess_counts(survey), THRESHOLDS if thresholds and has_confidences else [0.0]):
        choice = DraftConfig(survey.source, k, p_min, survey.match)
        yield Trial(choice, round(predicted_speed_up(choice, survey, widths), 3))


def _by_prediction(candidates: Iterable[Trial]) -> list[Trial]:
    """The trials, the fastest first. Among equals, the order stays: fewer guesses first."""
    return sorted(candidates, key=lambda each: -(each.predicted or 0))


def _combined(surveys: Sequence[Survey], widths: WidthCosts, ranked: Sequence[Trial]) -> Iterator[Trial]:
    """Trials in which lookup goes first, and the draft model only when that finds nothing, as llama.cpp allows."""
    lookups = {survey.match: survey for survey in surveys if survey.match and not survey.source.variant}
    paying = [each for each in ranked if each.choice.match in lookups and (each.predicted or 0) >= _WORTH_COMBINING]
    for survey in (each for each in surveys if not (each.match or each.by_round)):
        own = _best_for_each_k(each for each in ranked if each.choice.source == survey.source)
        for first, then in product(paying[:_LOOKUPS_COMBINED], own):
            choice = DraftConfig(survey.source, then.choice.k, then.choice.p_min, first.choice.match, first.choice.k)
            speed_up = predicted_speed_up(choice, survey, widths, lookups[choice.match])
            if speed_up >= _WORTH_COMBINING * max(first.predicted or 0, own[0].predicted or 0):
                yield Trial(choice, round(speed_up, 3))


def _best_for_each_k(ranked: Iterable[Trial]) -> list[Trial]:
    best: dict[tuple[Drafters, int], Trial] = {}
    for each in ranked:
        best.setdefault((each.choice.drafters, each.choice.k), each)
    return list(best.values())


def rank(surveys: Sequence[Survey], widths: WidthCosts, thresholds: bool) -> list[Trial]:
    """For each drafter and k, the best of its other settings."""
    ranked = _by_prediction(each for survey in surveys for each in _alone(survey, widths, thresholds))
    return _best_for_each_k(_by_prediction([*ranked, *_combined(surveys, widths, ranked)]))


def unsurveyed(sources: Iterable[DraftSource]) -> list[Trial]:
    """Trials of the heads whose k there was no time to sweep."""
    return [Trial(DraftConfig(source, _UNSURVEYED_K), None) for source in sources]


def leaders(ranked: Sequence[Trial], unranked: Sequence[Trial]) -> list[Trial]:
    """The trials that deserve a run, in order: the best, and the other drafters and k that come near it.

    ngram-mod is what users get without tuning, so it comes last even if it isn't near.
    """
    best_of_each: dict[Drafters, Trial] = {}
    for each in ranked:
        best_of_each.setdefault(each.choice.drafters, each)
    if not ranked:
        return list(unranked[:_MOST_LEADERS])
    best, *others = best_of_each.values()
    other_k = [
        each
        for each in ranked
        if each.choice.drafters == best.choice.drafters and abs(each.choice.k - best.choice.k) > 2
    ]

    def comes_near(each: Trial) -> bool:
        share = _NEAR_OF_ITS_KIND if each.choice.source.drafter == best.choice.source.drafter else _NEAR
        return (each.predicted or 0) >= share * max(1, best.predicted or 0)

    contenders = _by_prediction(filter(comes_near, [*others, *other_k[:1]]))
    # Where nothing is predicted to pay, the best is a lookup that hardly guesses, and its race would tell nothing.
    networks = [each for each in ranked if each.choice.source.drafter != LOOKUP]
    telling = networks[:1] if (best.predicted or 0) < SMALLEST_GAIN else []
    chosen = list(dict.fromkeys([*unranked, *telling, best, *contenders]))[:_MOST_LEADERS]
    return chosen + [each for each in ranked if each.choice.source.variant == NGRAM_MOD and each not in chosen]
