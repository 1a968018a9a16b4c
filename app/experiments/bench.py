"""Plain against speculative, prompt by prompt."""

from collections.abc import Iterator, Sequence
from statistics import median

from draftscope.app.experiments.experiment import ExperimentContext
from draftscope.app.experiments.interleaving import run_interleaved, share
from draftscope.app.results import BenchRow
from draftscope.app.settings.prompts import Prompt
from draftscope.app.trace.cursor import last_frame
from draftscope.app.trace.trace import Trace


def _spread(values: Sequence[float | None]) -> tuple[float, tuple[float, float]]:
    known = [value or 0.0 for value in values]
    return median(known), (min(known), max(known))


def _row(prompt: Prompt, traces: Sequence[Trace]) -> BenchRow:
    frames = [last_frame(trace) for trace in traces]
    totals = frames[0].totals
    verdicts = [frame.same_as_plain for frame in frames]
    return BenchRow(
        prompt.kind,
        prompt.text,
        *_spread([trace.plain_speed for trace in traces]),
        *_spread([frame.totals.tokens_per_s for frame in frames]),
        *_spread([frame.speed_up for frame in frames]),
        totals.acceptance_rate,
        totals.tokens_per_round,
        None if None in verdicts else all(verdicts),
    )


def bench(context: ExperimentContext) -> Iterator[tuple[BenchRow, Trace]]:
    """A row for each prompt, with the trace of its median repeat."""
    context.check_prompts()
    prompts = context.request.prompts
    repeats = context.request.repeats
    for index, prompt in enumerate(prompts):
        settings = prompt.applied_to(context.plan.settings)
        traces = []
        for repeat in range(repeats):
            label = f"Prompt {index + 1} of {len(prompts)}, repeat {repeat + 1} of {repeats}"
            span = share(index * repeats + repeat, len(prompts) * repeats)
            traces += run_interleaved(context.engine, [settings], context.monitor, label, span)
        traces.sort(key=lambda trace: last_frame(trace).speed_up or 0.0)
        yield _row(prompt, traces), traces[len(traces) // 2]
