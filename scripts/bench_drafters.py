"""The figures of docs/performance.md that `draftscope bench` doesn't give.

    python -m scripts.bench_drafters NAME ...

Each comparison's variants advance together with one plain run, a round of each in turn.
"""

import sys
from statistics import fmean
from typing import Any

import psutil
from msgspec.structs import replace

from draftscope.app.analysis.labels import percent
from draftscope.app.engine.engine import Engine
from draftscope.app.engine.request import Request
from draftscope.app.experiments.interleaving import run_interleaved
from draftscope.app.experiments.request import BENCHMARK_TOKENS
from draftscope.app.progress import Monitor
from draftscope.app.settings.presets import preset_named
from draftscope.app.settings.prompts import benchmark_prompts
from draftscope.app.trace.cursor import last_frame
from draftscope.app.trace.events import Committed
from draftscope.app.trace.metrics import Totals
from draftscope.app.trace.trace import Trace

# The preset, the kinds of prompt, and the variants.
COMPARISONS: dict[str, tuple[str, tuple[str, ...], list[dict[str, Any]]]] = {
    "lookup": ("showcase", ("edit",), [{"drafter": "lookup"}]),
    "trees": ("showcase", ("story",), [{"k": 3}, {"k": 3, "branches": 2, "tree_nodes": 5}, {"k": 3, "branches": 3}]),
    "extremes": (
        "showcase",
        ("maths",),
        [{"drafter": "oracle", "k": 15}, {"drafter": "blind", "k": 1}, {"drafter": "blind"}],
    ),
}


def compare(engine: Engine, name: str) -> None:
    preset, kinds, variants = COMPARISONS[name]
    base = replace(preset_named(preset).settings, max_new_tokens=BENCHMARK_TOKENS)
    prompts = [prompt for prompt in benchmark_prompts() if prompt.kind in kinds]
    runs = [
        run_interleaved(engine, [replace(prompt.applied_to(base), **each) for each in variants], Monitor(), "", (0, 1))
        for prompt in prompts
    ]
    for variant, traces in zip(variants, zip(*runs, strict=True), strict=True):
        totals = Totals()
        frames = [last_frame(trace) for trace in traces]
        for round_ in (round_ for trace in traces for round_ in trace.rounds):
            totals = totals.plus(round_)
        gains = [frame.speed_up or 0.0 for frame in frames]
        print(
            f"{name} {variant}: speed-up {fmean(gains):.2f} ({' '.join(f'{gain:.2f}' for gain in gains)}); "
            f"plain {fmean(trace.plain_speed or 0 for trace in traces):.1f} tokens/s; "
            f"{totals.tokens_per_round:.2f} tokens a round; "
            f"{totals.accepted} of {totals.drafted} accepted; {1000 * (totals.seconds_per_guess or 0):.1f} ms a guess; "
            f"by depth {' '.join(f'{depth.accepted}/{depth.reached}' for depth in totals.by_depth[:6])}; "
            f"by prompt {' '.join(percent(frame.totals.hit_rate) for frame in frames)}; "
            f"same: {all(frame.same_as_plain for frame in frames)}",
            flush=True,
        )


def long_run(engine: Engine) -> None:
    """Measures a run of ten times the usual length. The model is led to count, so that it doesn't stop."""
    counting = ", ".join(map(str, range(1, 13)))
    settings = replace(preset_named("light").settings, prompt=counting, raw=True, k=4, max_new_tokens=2560)
    stream = engine.run(Request(settings), Monitor())
    trace = Trace.of([next(stream)])
    reported = Totals()
    for event in stream:
        trace.append(event)
        totals = trace.totals[-1]
        if isinstance(event, Committed) and (totals.emitted + 1) // 256 > (reported.emitted + 1) // 256:
            rounds = totals.rounds - reported.rounds
            megabytes = psutil.Process().memory_info().rss / 1e6
            passes, drafts, rest = (
                1000 * (getattr(totals, part) - getattr(reported, part)) / rounds
                for part in ("verify_s", "draft_s", "other_s")
            )
            print(
                f"{len(trace.tokens)} tokens: pass {passes:.0f} ms, "
                f"drafting {drafts:.0f} ms, rest {rest:.1f} ms; {megabytes:.0f} MB",
                flush=True,
            )
            reported = totals


if __name__ == "__main__":
    shared = Engine()
    for chosen in sys.argv[1:]:
        long_run(shared) if chosen == "long" else compare(shared, chosen)
