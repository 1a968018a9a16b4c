"""Which k is best? The measured speed-up beside the formula's."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from msgspec.structs import replace

from draftscope.app.analysis import theory
from draftscope.app.engine.engine import Engine
from draftscope.app.errors import BadInputError
from draftscope.app.experiments.interleaving import blank_result, check_plan, run_interleaved, share
from draftscope.app.experiments.request import ExperimentRequest
from draftscope.app.progress import Monitor
from draftscope.app.results import Result, Series
from draftscope.app.trace.cursor import last_frame
from draftscope.app.trace.metrics import ratio
from draftscope.app.trace.trace import Trace

KS = (1, 2, 3, 4, 5, 6, 8, 11)


def _predicted(traces: Sequence[Trace]) -> list[float]:
    """From one hit rate and one cost of a guess for the prompt, and each width's measured pass."""
    totals = [trace.totals[-1] for trace in traces]
    plain_speed = traces[0].plain_speed or 0.0
    hit_rate = ratio(sum(each.accepted for each in totals), sum(each.judged_positions for each in totals))
    guess_s = ratio(sum(each.draft_s for each in totals), sum(each.drafted_positions for each in totals))
    pass_seconds = [(each.verify_s + each.other_s) / each.rounds for each in totals]
    return [
        theory.speed_up(hit_rate or 0.0, k, (guess_s or 0.0) * plain_speed, seconds * plain_speed)
        for k, seconds in zip(KS, pass_seconds, strict=True)
    ]


def _means(rows: Sequence[Sequence[float]]) -> list[float]:
    return [fmean(column) for column in zip(*rows, strict=True)]


def sweep(engine: Engine, plan: ExperimentRequest, monitor: Monitor) -> Iterator[Result]:
    if not plan.settings.speculates:
        raise BadInputError("A sweep over k needs a drafter other than `none`.")
    check_plan(engine, plan, monitor)
    ks = list(map(float, KS))
    measured: dict[str, list[list[float]]] = {}
    predicted = []
    for index, prompt in enumerate(plan.prompts):
        variants = [replace(prompt.applied_to(plan.settings), k=k) for k in (*KS, "auto")]
        label = f"Prompt {index + 1} of {len(plan.prompts)}, every k at once"
        traces = run_interleaved(engine, variants, monitor, label, share(index, len(plan.prompts)))
        measured.setdefault(prompt.kind, []).append([last_frame(trace).speed_up or 0.0 for trace in traces])
        predicted.append(_predicted(traces[:-1]))

        *fixed, automatic = _means([row for rows in measured.values() for row in rows])
        formula = _means(predicted)
        by_kind = {kind: _means(rows) for kind, rows in measured.items()}
        gap = max(abs(theirs / ours - 1) for theirs, ours in zip(formula, fixed, strict=True))
        yield replace(
            blank_result(engine, "sweep", "k, guesses a round", "speed-up over plain"),
            series=[
                Series("measured", ks, fixed),
                Series("formula", ks, formula, style="dashed"),
                Series("automatic k", [ks[0], ks[-1]], [automatic] * 2, style="dashed"),
                *(Series(f"measured: {kind}", ks, means[:-1], charted=False) for kind, means in by_kind.items()),
            ],
            figures={f"automatic k: {kind}": means[-1] for kind, means in by_kind.items()},
            conclusion=(
                f"The best fixed k is {KS[fixed.index(max(fixed))]}, at {max(fixed):.2f} times plain speed; "
                f"automatic k reaches {automatic:.2f}, and the formula is never more than {gap:.0%} off."
            ),
            complete=index == len(plan.prompts) - 1,
        )
