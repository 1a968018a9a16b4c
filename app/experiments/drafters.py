"""Which drafter is best here? All that fit, from the floor to the ceiling."""

from collections.abc import Iterator
from statistics import fmean

from msgspec.structs import replace

from draftscope.app.drafters.blind import DRAFTER as BLIND
from draftscope.app.drafters.oracle import DRAFTER as ORACLE
from draftscope.app.drafters.registry import DRAFTERS
from draftscope.app.engine.choosing import with_drafter
from draftscope.app.engine.engine import Engine
from draftscope.app.experiments.interleaving import blank_result, check_plan, fitting_drafters, run_interleaved, share
from draftscope.app.experiments.request import ExperimentRequest
from draftscope.app.progress import Monitor
from draftscope.app.results import Result, Series
from draftscope.app.trace.cursor import last_frame


def drafters(engine: Engine, plan: ExperimentRequest, monitor: Monitor) -> Iterator[Result]:
    check_plan(engine, plan, monitor)
    real = fitting_drafters(engine, plan.settings, monitor)
    kinds = [BLIND.name, *real, *([ORACLE.name] if plan.settings.greedy else [])]
    speed_ups: dict[str, dict[str, list[float]]] = {}
    places = list(map(float, range(len(kinds))))
    for index, prompt in enumerate(plan.prompts):
        # With automatic k the blind drafter would rightly never guess, and show nothing.
        base = replace(prompt.applied_to(plan.settings), branches=1)
        variants = [replace(with_drafter(base, kind), k=1 if kind == BLIND.name else base.k) for kind in kinds]
        label = f"Prompt {index + 1} of {len(plan.prompts)}, every drafter at once"
        traces = run_interleaved(engine, variants, monitor, label, share(index, len(plan.prompts)))
        for kind, trace in zip(kinds, traces, strict=True):
            for group in ("all prompts", prompt.kind):
                speed_ups.setdefault(group, {}).setdefault(kind, []).append(last_frame(trace).speed_up or 0.0)

        means = {group: {kind: fmean(values) for kind, values in each.items()} for group, each in speed_ups.items()}
        overall = means["all prompts"]
        best = max(real, key=overall.__getitem__)
        ceiling = f" and the oracle's ceiling of {overall[ORACLE.name]:.2f}" if ORACLE.name in overall else ""
        yield replace(
            blank_result(engine, "drafters", "", "speed-up over plain"),
            categories=[DRAFTERS[kind].label for kind in kinds],
            series=[
                Series(group, places, list(each.values()), style="bars", charted=each is overall)
                for group, each in means.items()
            ],
            conclusion=(
                f"{DRAFTERS[best].label} is best here, at {overall[best]:.2f} times plain speed, "
                f"against {overall[BLIND.name]:.2f} for blind guessing{ceiling}."
            ),
            complete=index == len(plan.prompts) - 1,
        )
