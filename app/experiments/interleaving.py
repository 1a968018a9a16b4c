"""Runs several settings on one prompt, a round of each in turn.

A machine's speed drifts by a quarter within a minute. Runs that advance together all feel the
same drift, and each times only its own rounds, so their ratios hold still.
"""

import dataclasses
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from draftscope.app.drafters.registry import DRAFTERS
from draftscope.app.engine.choosing import with_drafter
from draftscope.app.engine.engine import Engine
from draftscope.app.engine.plan import resolve
from draftscope.app.engine.request import Request
from draftscope.app.errors import BadInputError
from draftscope.app.experiments.request import ExperimentRequest
from draftscope.app.progress import Monitor, Progress, Stage
from draftscope.app.results import Result
from draftscope.app.settings.prompts import check_prompts
from draftscope.app.settings.schema import Settings
from draftscope.app.trace.events import Committed, Header
from draftscope.app.trace.metrics import baseline_of
from draftscope.app.trace.pieces import TokenTable
from draftscope.app.trace.trace import Trace


def quiet(monitor: Monitor) -> Monitor:
    """Passes on loading progress, but leaves the progress of decoding to the experiment."""

    def listen(progress: Progress) -> None:
        if progress.stage is not Stage.DECODING:
            monitor.listener(progress)

    return dataclasses.replace(monitor, listener=listen)


def check_plan(engine: Engine, plan: ExperimentRequest, monitor: Monitor) -> None:
    """Loads the target, and refuses any prompt that it can't take before anything is timed."""
    target = engine.load_target(resolve(plan.settings, monitor), monitor)
    check_prompts(plan.prompts, plan.settings, target.encode_prompt, monitor)


def run_interleaved(
    engine: Engine, variants: Sequence[Settings], monitor: Monitor, label: str, span: tuple[float, float]
) -> list[Trace]:
    """A trace for each variant, with one plain run as the baseline of them all."""
    plain = variants[0].without_guesses()
    streams = [engine.run(Request(settings), quiet(monitor)) for settings in [*variants, plain]]
    traces = []
    for stream in streams:
        header = next(stream)
        assert isinstance(header, Header)
        traces.append(Trace(header))
    while running := [index for index, trace in enumerate(traces) if trace.end is None]:
        last = min(running, key=lambda index: len(traces[index].tokens))
        done = len(traces[last].tokens) / plain.max_new_tokens
        monitor.report(label, span[0] + (span[1] - span[0]) * done)
        for event in streams[last]:
            traces[last].append(event)
            if isinstance(event, Committed):
                break

    *speculative, reference = traces
    baseline = baseline_of(reference.events)
    if not baseline.seconds:
        raise BadInputError(f"The answer to {plain.prompt[:60]!r} is a single token, so there is nothing to time.")
    for trace in speculative:
        for pieces in TokenTable(reference.pieces.__getitem__, reference.special).for_event(baseline):
            trace.append(pieces)
        trace.append(baseline)
    return speculative


def share(index: int, count: int) -> tuple[float, float]:
    return index / count, (index + 1) / count


def fitting_drafters(engine: Engine, settings: Settings, monitor: Monitor) -> list[str]:
    """Those that can guess for this target. The one that the user chose has to load."""
    engine.load(resolve(settings, monitor), monitor)
    fitting = []
    for kind in reversed(DRAFTERS.values()):
        variant = replace(with_drafter(settings, kind.name), branches=1)
        if not kind.reference:
            with suppress(BadInputError):
                engine.load(resolve(variant, monitor), monitor)
                fitting.append(kind.name)
    return fitting


def blank_result(engine: Engine, experiment: str, x_label: str, y_label: str) -> Result:
    target = engine.models.target
    return Result(
        experiment=experiment,
        target=target.name,
        machine=target.machine,
        x_label=x_label,
        y_label=y_label,
        series=[],
        conclusion="",
    )
