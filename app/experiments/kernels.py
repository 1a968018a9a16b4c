"""Is it the bits, or the kernels? One GGUF file and one drafter, on llama.cpp and on Draftscope's own kernels."""

import dataclasses
from collections.abc import Iterator, Sequence
from functools import partial

from msgspec.structs import replace

from draftscope.app.analysis.kernel_comparison import conclusion
from draftscope.app.analysis.kernel_names import DRAFTSCOPE, hardware_in
from draftscope.app.analysis.labels import short_name
from draftscope.app.analysis.summary import split_of
from draftscope.app.drafters.kind import LLAMA_CPP
from draftscope.app.drafters.registry import DRAFTERS
from draftscope.app.engine.options import models_of
from draftscope.app.engine.plan import resolve
from draftscope.app.engine.prerequisites import missing_software
from draftscope.app.errors import BadInputError
from draftscope.app.experiments.experiment import Experiment, ExperimentContext
from draftscope.app.experiments.interleaving import run_interleaved, share
from draftscope.app.experiments.request import ExperimentRequest
from draftscope.app.measuring.widths import time_widths
from draftscope.app.models.gguf import names
from draftscope.app.models.registry import BACKENDS
from draftscope.app.results import KernelComparison, KernelRuns, Result, Series, TextPair
from draftscope.app.settings.declaration import AUTO
from draftscope.app.settings.schema import DEFAULT_RULE, Settings
from draftscope.app.trace.metrics import shared_length
from draftscope.app.trace.trace import Trace

OWN_BACKEND = "draftscope"

_BACKENDS = {LLAMA_CPP: LLAMA_CPP, DRAFTSCOPE: OWN_BACKEND}  # by whose kernels they have, in the order shown
_WIDTHS = range(1, 9)
_USUAL_WIDTH = 4
_CONTEXT = 32
_PROMPT_CHARACTERS = 200


def unsupported_reason(settings: Settings) -> str | None:
    """Why these models can't be compared on both kernels, as far as that shows without loading them."""
    target = settings.target.strip()
    if not names.opens(target):
        return f"This experiment runs one GGUF file on two kernels, and {target} isn't one. Choose a GGUF target."
    if settings.device not in (AUTO, "cpu"):
        return f"This experiment compares kernels for the CPU, so it can't run on {settings.device}. Choose cpu."
    if not settings.speculates:
        return "This experiment compares speed-ups, so it needs a drafter other than `none`."
    if (kind := DRAFTERS[settings.drafter]).weights == "head":
        return f"Draftscope's kernels don't run {kind.indefinite} for a GGUF file. Choose a draft model or `lookup`."
    for name in filter(names.opens, models_of(settings)):
        if reason := BACKENDS[OWN_BACKEND].unsupported_reason(name):
            return f"There is nothing to compare, since Draftscope's kernels can't run {name}: {reason}."
    return None


def _settings_for(request: ExperimentRequest) -> Settings:
    """llama.cpp's side, since that may have to be installed. Only greedy texts can be compared."""
    settings = request.settings
    if reason := unsupported_reason(settings):
        raise BadInputError(reason)
    return replace(
        settings,
        backend=LLAMA_CPP,
        device="cpu",
        kernels=AUTO,
        temperature=0.0,
        rule=DEFAULT_RULE,
        draft_int8=settings.draft_int8 and not names.opens(settings.draft_model.strip()),
    )


def _plain_tokens(trace: Trace) -> list[int]:
    assert trace.baseline is not None
    return trace.baseline.token_ids


def _parts_at(one: list[int], other: list[int]) -> int | None:
    return None if one == other else shared_length(one, other)


def _is_changed(trace: Trace) -> bool:
    return trace.tokens != _plain_tokens(trace)


def _texts(trace: Trace) -> TextPair:
    plain = _plain_tokens(trace)
    split = split_of(trace)
    return TextPair(
        plain=trace.text_of(plain),
        speculative=trace.text_of(trace.tokens),
        tokens=len(plain),
        parts_at=_parts_at(plain, trace.tokens),
        near_tie=split is not None and split.near_tie,
    )


def _runs(traces: Sequence[Trace], shown: int) -> KernelRuns:
    header = traces[0].header
    totals = [trace.totals[-1] for trace in traces]
    plain_seconds = [seconds for trace in traces if trace.baseline for seconds in trace.baseline.seconds]
    return KernelRuns(
        kernel=header.target.kernel,
        software=header.machine.partition(", ")[2],
        plain=len(plain_seconds) / sum(plain_seconds),
        speculative=sum(each.timed_tokens for each in totals) / max(1e-9, sum(each.seconds for each in totals)),
        prompts=len(traces),
        changed=sum(map(_is_changed, traces)),
        texts=_texts(traces[shown]),
    )


def _with_runs(comparison: KernelComparison, sides: Sequence[Sequence[Trace]]) -> KernelComparison:
    """The texts on show are those of the first prompt whose reply changed, on either side."""
    by_prompt = list(zip(*sides, strict=False))
    if not by_prompt:
        return comparison
    shown = next((index for index, traces in enumerate(by_prompt) if any(map(_is_changed, traces))), 0)
    traces = by_prompt[shown]
    return replace(
        comparison,
        prompt=traces[0].header.settings.prompt[:_PROMPT_CHARACTERS],
        runs=[_runs(side[: len(by_prompt)], shown) for side in sides],
        plain_parts_at=_parts_at(_plain_tokens(traces[0]), _plain_tokens(traces[-1])),
    )


def _curves(context: ExperimentContext, owner: str, width: int) -> Iterator[Series]:
    """The curve so far, after every pass. Only this holds its model, so that the next can take its place."""
    from draftscope.app.measuring.passes import pass_timer

    target = context.engine.load_target(context.plan, context.monitor)
    widths = [each for each in sorted({*_WIDTHS, width}) if each <= max(1, target.context // 2)]
    timer = pass_timer(target, max(widths), context=min(_CONTEXT, target.context // 4), softmax=False)
    report = partial(context.monitor.report, f"Timing passes on {owner}'s kernels")
    for costs in time_widths(timer, widths, report, repeats=context.request.repeats):
        yield Series(owner, list(map(float, costs.relative)), list(costs.relative.values()))


def _traces(context: ExperimentContext, owner: str) -> Iterator[Trace]:
    prompts = context.request.prompts
    for index, prompt in enumerate(prompts):
        label = f"Prompt {index + 1} of {len(prompts)}, on {owner}'s kernels"
        settings = prompt.applied_to(context.plan.settings)
        yield from run_interleaved(context.engine, [settings], context.monitor, label, share(index, len(prompts)))


def _blank_comparison(context: ExperimentContext) -> KernelComparison:
    plan = context.plan
    k = 0 if plan.settings.k == AUTO else int(plan.settings.k)
    return KernelComparison(
        drafter=short_name(plan.draft.name) if plan.draft else plan.drafter.noun,
        k=k,
        width=k + 1 if k and plan.settings.branches <= 1 else _USUAL_WIDTH,
    )


def _measure(context: ExperimentContext, blank: Result) -> Iterator[Result]:
    """One back end after the other, so that the file is in memory only once."""
    if software := missing_software(context.plan):
        raise BadInputError(software.problem())
    comparison = _blank_comparison(context)
    curves: dict[str, Series] = {}
    sides: dict[str, list[Trace]] = {}

    def so_far() -> Result:
        series = [curves[owner] for owner in _BACKENDS if owner in curves]
        found = _with_runs(comparison, [sides[owner] for owner in _BACKENDS if owner in sides])
        return replace(blank, series=series, kernels=found, conclusion=conclusion(series, found))

    for owner in reversed(_BACKENDS):  # ours first, since only ours may refuse the file
        plan = resolve(replace(context.plan.settings, backend=_BACKENDS[owner]), context.monitor)
        if note := plan.target_note or plan.draft_note:  # a file on the hub has only now shown its header
            raise BadInputError(f"There is nothing to compare. {note}")
        side = dataclasses.replace(context, plan=plan)
        side.check_prompts()
        blank = replace(blank, machine=hardware_in(context.engine.load(plan, context.monitor).target.machine))
        for curve in _curves(side, owner, comparison.width):
            curves[owner] = curve
            yield so_far()
        for trace in _traces(side, owner):
            sides.setdefault(owner, []).append(trace)
            yield so_far()
    yield replace(so_far(), complete=True)


EXPERIMENT = Experiment(
    name="kernels",
    question="Is it the bits, or the kernels?",
    measure=_measure,
    x_label="tokens in the pass",
    y_label="cost, in single passes",
    settings_for=_settings_for,
)
