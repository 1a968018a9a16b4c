"""Is the output really unchanged? Thousands of sampled continuations against the exact probabilities."""

import dataclasses
import math
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import TypeVar

from msgspec.structs import replace

from draftscope.app.analysis.labels import visible
from draftscope.app.drafters.registry import DRAFTERS
from draftscope.app.errors import BadInputError
from draftscope.app.experiments.experiment import Experiment, ExperimentContext
from draftscope.app.experiments.request import ExperimentRequest
from draftscope.app.results import Result, Series
from draftscope.app.rules.accept_all import ACCEPT_ALL
from draftscope.app.settings.schema import DEFAULT_RULE, Settings

Outcome = TypeVar("Outcome")

_COUNTED = 2  # tokens of each continuation
_TOP_K = 4  # keeps the outcomes few enough to list
_MAX_TOP_K = 8
_SHOWN = 8
_ACCEPTING_ALL = "accepting every guess"
_MIN_EXPECTED = 5


def chi_squared(counts: Mapping[Outcome, int], exact: Mapping[Outcome, float]) -> tuple[float, float]:
    """The statistic, and the limit that a correct sampler all but never passes: df + 10 sqrt(2 df)."""
    total = sum(counts.values())
    cells = [(counts.get(key, 0), total * chance) for key, chance in exact.items() if total * chance >= _MIN_EXPECTED]
    rest_seen = total - sum(seen for seen, _ in cells)
    rest_expected = total - sum(mean for _, mean in cells)
    statistic = sum((seen - mean) ** 2 / mean for seen, mean in cells)
    statistic += (rest_seen - rest_expected) ** 2 / max(rest_expected, 1.0)
    freedom = max(1, len(cells))
    return statistic, freedom + 10 * math.sqrt(2 * freedom)


def _settings_for(request: ExperimentRequest) -> Settings:
    """The last prompt, sampled. Only a sampled run has a rule, so this has to come before the plan."""
    settings = request.prompts[-1].applied_to(request.settings)
    if DRAFTERS[settings.drafter].reads == "future" or not settings.speculates:
        raise BadInputError(f"This experiment samples with guesses, which the drafter `{settings.drafter}` can't do.")
    top_k = min(settings.top_k or _TOP_K, _MAX_TOP_K)
    return replace(settings, temperature=settings.temperature or 1.0, top_k=top_k, k=_COUNTED)


def _measure(context: ExperimentContext, blank: Result) -> Iterator[Result]:
    from draftscope.app.experiments.continuations import Continuations, Path

    plan = context.plan
    monitor = context.monitor
    samples = context.request.samples
    name = "speculative decoding" if plan.rule.name == DEFAULT_RULE else f"the rule `{plan.rule.name}`"
    if context.request.accept_all:
        plan = dataclasses.replace(plan, rule=ACCEPT_ALL)
        name = _ACCEPTING_ALL
        blank = replace(blank, question=f"{blank.question} ({name})", accepts_all=True)
    loaded = context.engine.load(plan, monitor)
    monitor.report("Computing the exact probabilities")
    continuations = Continuations(loaded, _COUNTED, monitor)
    exact = continuations.exact()
    shown = sorted(exact, key=lambda path: -exact[path])[:_SHOWN]
    texts = [visible(b"".join(map(loaded.target.vocabulary.piece, path))) for path in shown]

    def bars(name: str, weights: Mapping[Path, float]) -> Series:
        shares = [100 * weights.get(path, 0) / sum(weights.values()) for path in shown]
        return Series(name, list(range(len(shown) + 1)), [*shares, max(0.0, 100 - sum(shares))], style="bars")

    plain = Counter[Path]()
    speculative = Counter[Path]()
    for count in range(1, samples + 1):
        monitor.report("Sampling", count / samples, f"{count:,} of {samples:,}")
        plain[continuations.plain()] += 1
        speculative[continuations.speculative()] += 1
        if count % 100 == 0 or count == samples:
            statistic, limit = chi_squared(speculative, exact)
            plain_statistic, _ = chi_squared(plain, exact)
            verdict = "matches" if statistic <= limit else "does not match"
            yield replace(
                blank,
                categories=[*texts, "other"],
                series=[bars("exact", exact), bars("plain", plain), bars(name, speculative)],
                figures={
                    "chi_squared": statistic,
                    "plain_chi_squared": plain_statistic,
                    "limit": limit,
                    "passed": statistic <= limit,
                },
                conclusion=(
                    f"Over {count:,} samples, {name} {verdict} the exact probabilities: "
                    f"chi-squared is {statistic:.0f} against a limit of {limit:.0f}, "
                    f"and plain sampling has {plain_statistic:.0f}."
                ),
                complete=count == samples,
            )


EXPERIMENT = Experiment(
    name="lossless",
    question="Is the output really unchanged?",
    measure=_measure,
    x_label="the next two tokens",
    y_label="share of samples (%)",
    settings_for=_settings_for,
    takes_accept_all=True,
)
