"""How steep is the drop-off? The hit rate at each depth, by drafter and by kind of prompt."""

import math
from collections.abc import Iterator
from itertools import product

from msgspec.structs import replace

from draftscope.app.drafters.registry import DRAFTERS
from draftscope.app.engine.choosing import with_drafter
from draftscope.app.engine.engine import Engine
from draftscope.app.engine.plan import resolve
from draftscope.app.engine.request import Request
from draftscope.app.experiments.interleaving import blank_result, check_plan, fitting_drafters, quiet
from draftscope.app.experiments.request import ExperimentRequest
from draftscope.app.progress import Monitor
from draftscope.app.results import Result, Series
from draftscope.app.trace.metrics import Totals

DEEPEST = 8
PUBLISHED = Series("EAGLE, as reported", [1, 2, 3, 4, 5], [79, 74, 72, 73, 67], style="dashed")


def wilson_interval(hits: int, trials: int, z: float = 1.96) -> tuple[float, float]:
    centre = hits + z * z / 2
    spread = z * math.sqrt(hits * (trials - hits) / trials + z * z / 4)
    return (centre - spread) / (trials + z * z), (centre + spread) / (trials + z * z)


def _series(drafter: str, kind: str, totals: Totals) -> Series:
    counts = [depth for depth in totals.by_depth if depth.reached]
    intervals = [wilson_interval(depth.accepted, depth.reached) for depth in counts]
    return Series(
        f"{DRAFTERS[drafter].label}: {kind}" if kind else DRAFTERS[drafter].label,
        list(range(1, len(counts) + 1)),
        [100 * depth.accepted / depth.reached for depth in counts],
        [100 * low for low, _ in intervals],
        [100 * high for _, high in intervals],
        charted=not kind,
    )


def _survival(drafter: str, totals: Totals) -> Series:
    shares = [100 * (depth.of_drafted or 0) for depth in totals.by_depth]
    return Series(f"{DRAFTERS[drafter].label}, of all rounds", list(range(1, len(shares) + 1)), shares, style="dashed")


def _conclusion(drafter: str, totals: Totals) -> str:
    counts = totals.by_depth[:4]
    if not counts:
        return f"{DRAFTERS[drafter].label}: no guess was made."
    return (
        f"{DRAFTERS[drafter].label}: the first guess was right {counts[0].hit_rate or 0:.0%} of the time, "
        "and since a guess counts only if all before it were right, "
        f"guess {len(counts)} counted in {counts[-1].of_drafted or 0:.0%} of rounds."
    )


def depth(engine: Engine, plan: ExperimentRequest, monitor: Monitor) -> Iterator[Result]:
    check_plan(engine, plan, monitor)
    drafters = fitting_drafters(engine, plan.settings, monitor)[::-1]
    chosen = resolve(plan.settings, monitor).drafter.name
    main = chosen if chosen in drafters else drafters[0]
    result = blank_result(engine, "depth", "depth of the guess", "hit rate (%), of rounds that got that far")
    totals = {(drafter, ""): Totals() for drafter in drafters}
    runs = list(product(plan.prompts, drafters))
    for index, (prompt, drafter) in enumerate(runs):
        monitor.report(f"{DRAFTERS[drafter].label}, run {index + 1} of {len(runs)}", index / len(runs))
        settings = replace(with_drafter(prompt.applied_to(plan.settings), drafter), k=DEEPEST, branches=1)
        for round_ in engine.trace(Request(settings), quiet(monitor)).rounds:
            for key in ((drafter, ""), (drafter, prompt.kind)):
                totals[key] = totals.get(key, Totals()).plus(round_)
        series = [*(_series(*key, counts) for key, counts in totals.items()), _survival(main, totals[main, ""])]
        conclusion = _conclusion(main, totals[main, ""])
        yield replace(result, series=[*series, PUBLISHED], conclusion=conclusion, complete=index == len(runs) - 1)
