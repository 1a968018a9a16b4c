"""Is checking free? The cost of one pass against the number of tokens in it."""

import time
from collections.abc import Callable, Iterator
from statistics import median

import torch
from msgspec.structs import replace

from draftscope.app.analysis.labels import counted
from draftscope.app.decoding.model import Model
from draftscope.app.engine.engine import Engine
from draftscope.app.engine.plan import resolve
from draftscope.app.errors import DraftscopeError
from draftscope.app.experiments.interleaving import blank_result
from draftscope.app.experiments.request import ExperimentRequest
from draftscope.app.measuring.costs import filler
from draftscope.app.models.pytorch.loading import TorchModel
from draftscope.app.progress import Monitor
from draftscope.app.results import Result, Series

WIDTHS = (1, 2, 3, 4, 6, 8, 12, 16, 32, 64)
FREE_COST = 1.25

_SHORT_CONTEXT, _LONG_CONTEXT = 32, 1024
_USERS = 4
_TUNED, _STOCK = "tuned kernels", "stock kernels"

TimedPass = Callable[[int], float]  # from a width to seconds


def _batched_passes(model: TorchModel, context: int, users: int, filling: Callable[[], None]) -> TimedPass:
    network = model.network
    cache = model.network.new_cache(rollback=max(WIDTHS))
    for chunk in torch.tensor([filler(model, context)]).split(128, dim=1):
        filling()
        network.forward(chunk, cache, logit_rows=1)
        cache.drop(0)
    if users > 1:
        cache.select_rows(torch.zeros(users, dtype=torch.long))

    def timed(width: int) -> float:
        ids = torch.tensor([filler(model, width)] * users)
        start = time.perf_counter()
        float(network.forward(ids, cache, width)[0][0, -1, 0])  # reading a value waits for the device
        seconds = time.perf_counter() - start
        cache.drop(width)
        return seconds

    return timed


def _branched_passes(model: Model, context: int, users: int, filling: Callable[[], None]) -> TimedPass:
    """For any back end. Each user is a branch of one tree, so they share their prompt."""
    filling()
    cached = model.new_cache(max(WIDTHS), filling)
    cached.prefill(filler(model, context))

    def timed(width: int) -> float:
        parents = [row - 1 if row % width else -1 for row in range(users * width)]
        start = time.perf_counter()
        cached.forward(filler(model, users * width), parents)
        seconds = time.perf_counter() - start
        cached.commit([])
        return seconds

    return timed


@torch.inference_mode()
def _sweeps(
    model: Model, context: int, users: int, repeats: int, report: Monitor, name: str
) -> Iterator[dict[int, float]]:
    """The median seconds at each width so far, after every pass."""

    def filling() -> None:
        report.report(f"Filling the cache for {name}")

    if isinstance(model, TorchModel):
        timed = _batched_passes(model, context, users, filling)
    else:
        timed = _branched_passes(model, context, users, filling)
    seconds: dict[int, list[float]] = {}
    for repeat in range(repeats):
        # The single pass is the unit for all the others, so it is timed more often.
        for width in (1, 1, *(width for width in WIDTHS if context + width <= model.context)):
            report.report(f"Timing {name}", repeat / repeats, counted(width, "token"))
            seconds.setdefault(width, []).append(timed(width))
            yield {width: median(times) for width, times in seconds.items()}


def free_width(series: Series) -> int:
    expensive = [index for index, cost in enumerate(series.y) if cost > FREE_COST]
    return int(series.x[expensive[0] - 1] if expensive else series.x[-1])


def _conclusion(curves: dict[str, Series]) -> str:
    limits = "; ".join(f"{counted(free_width(each), 'token')} with {each.name}" for each in curves.values())
    return f"A pass costs at most {FREE_COST - 1:.0%} more than a single one for up to {limits}."


def width(engine: Engine, plan: ExperimentRequest, monitor: Monitor) -> Iterator[Result]:
    settings = plan.settings.without_guesses()
    tuned = replace(settings, kernels="auto") if settings.kernels == "stock" else settings
    target = engine.load_target(resolve(tuned, monitor), monitor)
    limit = target.context
    in_torch = isinstance(target, TorchModel)
    short, long = min(_SHORT_CONTEXT, limit // 4), min(_LONG_CONTEXT, limit // 2)
    result = blank_result(engine, "width", "tokens in the pass", "cost, in single passes")
    cases = [
        (_TUNED if in_torch else target.info.kernel, tuned, short, 1),
        (f"a context of {long:,} tokens", tuned, long, 1),
    ]
    if in_torch or target.tree_unsupported_reason is None:
        cases.append((f"{_USERS} users at once", tuned, short, _USERS))
    if in_torch:
        cases.append((_STOCK, replace(settings, kernels="stock"), short, 1))
    del target  # or it would stay in memory beside its stock copy
    curves: dict[str, Series] = {}
    figures: dict[str, float | bool] = {}
    for name, case, context, users in cases:
        try:
            engine.load_target(resolve(case, monitor), monitor)
        except DraftscopeError as error:  # float32 may not fit where the tuned kernels did
            result = replace(result, conclusion=f"{result.conclusion[:-1]} ({name} weren't timed: {str(error)[:-1]}).")
            break
        for seconds in _sweeps(engine.models.target, context, users, plan.repeats, monitor, name):
            curves[name] = Series(name, list(map(float, seconds)), [value / seconds[1] for value in seconds.values()])
            figures |= {
                f"single pass in ms, {name}": seconds[1] * 1000,
                f"free width, {name}": free_width(curves[name]),
            }
            result = replace(
                result, series=list(curves.values()), conclusion=_conclusion(curves), figures=dict(figures)
            )
            yield result
    yield replace(result, complete=True)
