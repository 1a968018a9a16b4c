"""Runs several settings on one prompt in turns, with one plain run to compare them to."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING

from draftscope.app.engine.request import Request
from draftscope.app.errors import BadInputError
from draftscope.app.measuring.turns import take_turns
from draftscope.app.progress import Monitor, Progress, Stage
from draftscope.app.settings.schema import Settings
from draftscope.app.trace.metrics import baseline_of
from draftscope.app.trace.pieces import TokenTable
from draftscope.app.trace.trace import Trace

if TYPE_CHECKING:
    from draftscope.app.engine.engine import Engine


def quiet(monitor: Monitor) -> Monitor:
    """A monitor that passes on loading progress, but leaves the progress of decoding to the experiment."""

    def listen(progress: Progress) -> None:
        if progress.stage is not Stage.DECODING:
            monitor.listener(progress)

    return dataclasses.replace(monitor, listener=listen)


def run_interleaved(
    engine: Engine, variants: Sequence[Settings], monitor: Monitor, label: str, span: tuple[float, float]
) -> list[Trace]:
    """A trace for each variant, with one plain run as the baseline of them all. `span` is its part of the progress."""
    plain = variants[0].without_guesses()
    start, end = span

    def report(tokens: int) -> None:
        monitor.report(label, start + (end - start) * tokens / plain.max_new_tokens)

    streams = [engine.run(Request(settings), quiet(monitor)) for settings in [*variants, plain]]
    *speculative, reference = take_turns(streams, report)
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
