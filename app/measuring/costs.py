"""What a guess and a wider pass cost on this machine, for automatic k."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from msgspec import structs

from draftscope.app.analysis.width_costs import WidthCosts
from draftscope.app.decoding.depth import AUTO_MAX_K, Budget, Costs, FixedDepth
from draftscope.app.decoding.model import Model
from draftscope.app.decoding.nodes import guessed_before
from draftscope.app.decoding.sampling import Sampler
from draftscope.app.drafters.kind import RunContext
from draftscope.app.drafters.registry import DRAFTERS
from draftscope.app.measuring.passes import filler, pass_timer
from draftscope.app.measuring.widths import isotonic, order_of_passes, time_widths, trimmed_mean
from draftscope.app.progress import Monitor, Stage
from draftscope.app.settings.schema import Settings
from draftscope.app.storage.measurements import Timings, remembered

_WIDTHS = (*range(1, 14), AUTO_MAX_K + 1)  # kernels work in tiles, so a width's neighbours say little about it
_FAR_WIDTHS = (24, 32, 48, 64)  # beyond any k, to show where width stops being free
_CONTEXT = 32
_ROUNDS = 5
_STEPS = 4  # of the drafter, when it is timed
_ROWS = 3
_JUDGING_COST = 0.005  # in passes: each row also has to be judged and recorded, so no guess is ever quite free
_LEAST_ROW_COST = 0.03  # in guesses
_ROUGH_S = 3.0
_TELLING_WIDTH = 4
_CHEAP = 1.4  # in passes: up to here, guessing gains too much for an error in a timing to turn it into a loss
_TIMING_WIDTHS = "Timing the target's passes"
_TIMING_GUESSES = "Timing the drafter's guesses"


class _Steps(FixedDepth):
    """A depth that stops without warning, as automatic k does, since a drafter may work ahead for the whole limit."""

    def __init__(self, steps: int) -> None:
        super().__init__(AUTO_MAX_K)
        self._steps = steps

    def stop_reason(self, confidences: Sequence[float], upcoming: float | None) -> str | None:
        return "enough" if len(confidences) >= self._steps else None


def _drafting_costs(run: RunContext, branching: bool) -> Timings:
    """The drafter's fields of `Costs`, from copies that take turns: with one step, several, and several branches."""
    target = run.target
    monitor = run.monitor or Monitor()
    monitor.report(_TIMING_GUESSES, 0.0, stage=Stage.TIMING)
    kind = DRAFTERS[run.settings.drafter]
    variants = [(1, run.settings), (_STEPS, run.settings)]
    if branching:
        variants.append((_STEPS, structs.replace(run.settings, branches=_ROWS, tree_nodes=_STEPS)))
    drafters = [kind.new_drafter(replace(run, settings=each, sampler=Sampler(Settings()))) for _, each in variants]
    text = filler(target, min(_CONTEXT, target.context // 4) + _ROUNDS)  # repeats would invite a drafter to copy
    cached = target.new_cache(0, taps=run.taps)
    tokens = text[:-_ROUNDS]
    # A draft model reads none of the target's states, and their prefill would take as long as all the rest.
    hidden = cached.prefill(tokens[-2:-1] if isinstance(run.weights, Model) else tokens[:-1])[1]
    readings = []
    for drafter in drafters:
        start = time.perf_counter()
        drafter.start(tokens, hidden)
        readings.append((time.perf_counter() - start) / len(tokens))
    samples: list[list[float]] = [[] for _ in drafters]
    passes = []
    depth = 1
    for done, token in enumerate(text[-_ROUNDS:], 1):
        monitor.report(_TIMING_GUESSES, done / (_ROUNDS + 1), stage=Stage.TIMING)
        for drafter, (steps, _), seconds in zip(drafters, variants, samples, strict=True):
            start = time.perf_counter()
            guesses = drafter.propose(tokens, Budget(_Steps(steps), AUTO_MAX_K, ()))
            seconds.append(time.perf_counter() - start)
            depth = max(depth, *map(len, guessed_before(guesses)))
        start = time.perf_counter()
        logits, hidden = cached.prefill(tokens[-1:])
        float(logits[0, 0])
        passes.append(time.perf_counter() - start)
        tokens = [*tokens, token]
        for drafter in drafters:
            drafter.commit(tokens, hidden)
    single = trimmed_mean(passes)
    further = max(1, depth - 1)
    first, chain, *tree = (trimmed_mean(seconds) / single for seconds in samples)
    guess = max(0.0, chain - first) / further
    return {
        "guess": guess,
        "opening": max(0.0, first - guess),
        "extra_row": max([_LEAST_ROW_COST * guess, *((each - chain) / further / (_ROWS - 1) for each in tree)]),
        "reading": min(readings) / single,
    }


class _HurryError(Exception):
    """Someone is waiting for a first token, and fewer passes will do."""


def _relative_widths(target: Model, widths: Sequence[int], monitor: Monitor, rough: bool = False) -> Timings:
    """A `rough` timing ends early where width is cheap, though not before its first sweep does."""
    may_hurry = not rough and max(widths) not in _FAR_WIDTHS
    if may_hurry and monitor.hurried.is_set():
        raise _HurryError
    start = time.perf_counter()
    sweep = len(list(order_of_passes(widths, repeats=1)))
    early = 0.0  # how far it is towards the early end

    def report(done: float) -> None:
        monitor.report(_TIMING_WIDTHS, max(done, early), stage=Stage.TIMING)

    report(0.0)
    for passes, costs in enumerate(time_widths(pass_timer(target, max(widths)), widths, report, fit=isotonic), 1):
        is_cheap = costs.in_passes(_TELLING_WIDTH) <= _CHEAP
        if is_cheap and may_hurry and monitor.hurried.is_set():
            raise _HurryError
        early = min((time.perf_counter() - start) / _ROUGH_S, passes / sweep) if rough and is_cheap else 0.0
        if early >= 1:
            break
    return {str(width): cost for width, cost in costs.relative.items()}


def _subject(target: Model) -> str:
    return f"{target.info} on {target.machine}"


def measure_widths(target: Model, monitor: Monitor, far: bool = False) -> WidthCosts:
    """The target's curve in single passes. It is timed once on each machine, and remembered.

    Until a job has had the time for that, those in a hurry share a rough timing.
    """
    widths = [width for width in (*_WIDTHS, *(_FAR_WIDTHS if far else ())) if width <= target.context // 4] or [1]
    subject = f"widths {widths} of {_subject(target)}"
    measure = partial(_relative_widths, target, widths, monitor)
    try:
        costs = remembered(subject, measure)
    except _HurryError:
        costs = remembered(f"rough {subject}", partial(measure, rough=True))
    return WidthCosts({int(width): round(cost, 4) for width, cost in costs.items()})


def measure_costs(run: RunContext, monitor: Monitor, branching: bool = False) -> Costs:
    widths = measure_widths(run.target, monitor)
    by_guesses = [widths.at(guesses + 1) + _JUDGING_COST * guesses for guesses in range(AUTO_MAX_K + 1)]
    if run.weights is None:  # without a network to run, guessing takes no time to speak of
        return Costs(0.0, by_guesses)
    subject = (
        f"drafting by {run.weights.info} x {run.settings.branches}, branching {branching}, for {_subject(run.target)}"
    )
    return Costs(by_guesses=by_guesses, **remembered(subject, lambda: _drafting_costs(run, branching)))
