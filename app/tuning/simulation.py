"""Ranks every setting from one pass of each drafter along the plain output, and the measured costs.

A round goes on only while its guesses are right, and right guesses are the plain output. So the drafter's hits along
that output give the rounds of every k and threshold.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from statistics import fmean
from typing import NamedTuple

import numpy as np

from draftscope.app.analysis.ngram_mod import NGRAM_MOD, NGRAM_MOD_MATCH, ngram_mod_guesses
from draftscope.app.analysis.width_costs import WidthCosts
from draftscope.app.tuning.results import LOOKUP, DraftConfig, DraftSource

# Kernels work in tiles of 4 tokens, and a pass has one token more than it has guesses.
GUESS_COUNTS = (1, 2, 3, 4, 5, 6, 7, 11, 15, 23, 31)
MAX_DRAFTED = 15  # by a network; lookup guesses further, since it is free
WIDTHS = (1, 2, 4, 3, 5, 8, 6, 7, 9, 12, 16, 13, 24, 32)  # the most telling first, in case time runs out
THRESHOLDS = (0.0, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
MATCH_LENGTHS = (2, 3, 4, 6, 8, 12)
HEAD_DEPTH = 7  # the most guesses that are tried with a head that makes them one by one


class Sample(NamedTuple):
    """A plain reply, along which drafters are tried."""

    prompt: Sequence[int]
    output: Sequence[int]
    prefill_s: float = 0.0
    seconds: float = 0.0  # for the tokens after the first


class Chain(NamedTuple):
    """What a drafter would guess at one place of the output."""

    confidences: Sequence[float]
    hits: int  # right guesses before the first wrong one


@dataclass(frozen=True)
class Survey:
    """What one drafter would guess along the samples, and what that costs."""

    source: DraftSource
    chains: Sequence[Sequence[Chain]]  # for each sample, before each token of its output
    guess_s: float = 0.0
    upkeep: WidthCosts | None = None  # what the drafter costs in a round besides its guesses
    match: int = 0
    by_round: bool = False  # the chains are a real run's rounds, so one follows another whatever it emits
    users: int = 1  # who share each pass, and whom the costs are for

    @property
    def hit_rate(self) -> float:
        """The share of first guesses that are right. A place without a guess counts as a miss."""
        return fmean([chain.hits > 0 for chains in self.chains for chain in chains[1:]] or [0])


def chains_along(hits: Sequence[bool], confidences: Sequence[float]) -> list[Chain]:
    """Chains from a guess at each token. Past a miss, the real text's confidences stand in for the drafter's own."""
    return [
        Chain(confidences[place : place + MAX_DRAFTED], len(list(takewhile(bool, hits[place : place + MAX_DRAFTED]))))
        for place in range(len(hits))
    ]


def continued(chains: Sequence[Chain], depth: int) -> list[Chain]:
    """Chains that were ended at their first miss, with the first guesses of later places standing in for the rest."""
    firsts = [chain.confidences[0] if chain.confidences else 0.0 for chain in chains]
    return [
        Chain([*confidences, *firsts[place + len(confidences) : place + depth]] if confidences else (), hits)
        for place, (confidences, hits) in enumerate(chains)
    ]


def right_guesses(guesses: Sequence[int], future: Sequence[int]) -> int:
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(guesses, future, strict=False))))


def ngram_survey(samples: Sequence[Sample], match: int) -> Survey:
    """llama.cpp's ngram-simple: it copies what followed the latest earlier use of the last `match` tokens."""
    surveyed = []
    for prompt, output, *_ in samples:
        text = [*prompt, *output]
        chains = []
        after = dict[tuple[int, ...], int]()
        for place in range(match + 1, len(text)):
            key = tuple(text[place - match : place])
            source = after.get(key, place)
            after[key] = place
            copy = text[source : min(place - 1, source + GUESS_COUNTS[-1])]
            copy = copy if len(copy) >= match else []
            chains.append(Chain([1.0] * len(copy), right_guesses(copy, text[place : place + len(copy)])))
        surveyed.append(([Chain((), 0)] * len(output) + chains)[-len(output) :])
    return Survey(DraftSource(LOOKUP), surveyed, match=match)


def ngram_mod_survey(samples: Sequence[Sample]) -> Survey:
    """llama.cpp's ngram-mod. Each sample starts with an empty table, as each run of the race does."""
    surveyed = []
    for prompt, output, *_ in samples:
        chains = [Chain((), 0)]
        for place, copy in enumerate(ngram_mod_guesses(prompt, output), 1):
            chains.append(Chain([1.0] * len(copy), right_guesses(copy, output[place : place + len(copy)])))
        surveyed.append(chains)
    return Survey(DraftSource(LOOKUP, variant=NGRAM_MOD), surveyed, match=NGRAM_MOD_MATCH)


def _rounds(choice: DraftConfig, survey: Survey, lookup: Survey | None) -> Iterator[tuple[int, int, int]]:
    """For each round: the guesses that are checked, those that a network has to make, and the tokens emitted."""
    for index, chains in enumerate(survey.chains):
        place = 1
        while place < len(chains):
            room = choice.k if survey.by_round else len(chains) - place - 1
            chain = chains[place]
            if lookup and (copy := lookup.chains[index][place]).confidences:
                chain = copy
                count = min(choice.lookup_k, room, len(copy.confidences))
                made = 0
            else:
                offered = chain.confidences[: min(choice.k, room)]
                count = next((depth for depth, chance in enumerate(offered) if chance < choice.p_min), len(offered))
                made = min(count + 1, len(offered))  # the guess that stops it is paid for too
            emitted = min(count, chain.hits) + 1
            place += 1 if survey.by_round else emitted
            yield count, made, emitted


def predicted_speed_up(choice: DraftConfig, survey: Survey, widths: WidthCosts, lookup: Survey | None = None) -> float:
    """The speed-up over plain decoding. `widths` are by the tokens that each user has in a pass, on average.

    Several users go through the same rounds from different starts. A pass holds the guesses of them all, and waits
    for the longest chain.
    """
    rounds = np.array(list(_rounds(choice, survey, lookup)))
    if not len(rounds):
        return 1.0
    together = np.array([np.roll(rounds, user * len(rounds) // survey.users, axis=0) for user in range(survey.users)])
    checked, made, emitted = together.transpose(2, 0, 1)
    upkeep = survey.upkeep or WidthCosts({1: 0.0})
    passes = zip(*np.unique(checked.mean(axis=0) + 1, return_counts=True), strict=True)
    seconds = sum(count * (widths.at(width) + upkeep.at(width)) for width, count in passes)
    seconds += survey.guess_s * made.max(axis=0).sum()
    return float(emitted[0].sum() * widths.at(1) / seconds)
