"""The measurement of costs, on a made-up machine whose clock moves by what each call is said to cost."""

import math
from types import SimpleNamespace

import pytest
import torch

from draftscope.app.drafters.kind import RunContext
from draftscope.app.drafters.neural import NeuralDrafter
from draftscope.app.measuring import costs, passes
from draftscope.app.progress import Monitor
from draftscope.app.settings.schema import Settings
from draftscope.app.storage import measurements

WIDTHS = {1: 1.0, 2: 1.7, 3: 2.5, 4: 2.6, 5: 3.4, 9: 6.0}


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    for module in (costs, passes):
        monkeypatch.setattr(module, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    return clock


def machine(clock, disturbed_every=10**9):
    """The first pass in a new cache takes twice as long, and so does each that is disturbed."""
    made = []

    class Cache:
        fresh = True

        def prefill(self, tokens):
            clock.now += len(tokens)
            return torch.zeros(1, 8), torch.zeros(len(tokens), 1)

        def forward(self, tokens, parents):
            made.append(len(tokens))
            clock.now += WIDTHS[len(tokens)] * (2 if self.fresh or len(made) % disturbed_every == 0 else 1)
            self.fresh = False
            return torch.zeros(len(tokens), 8), None

        def commit(self, path):
            pass

    return SimpleNamespace(
        vocabulary=SimpleNamespace(size=8), vocabulary_size=8, context=256, new_cache=lambda *_, **__: Cache()
    )


def test_neither_a_new_cache_nor_a_disturbed_pass_moves_the_cost_of_width(clock):
    measured = costs._relative_widths(machine(clock, disturbed_every=13), list(WIDTHS), Monitor())
    assert measured == pytest.approx({str(width): cost for width, cost in WIDTHS.items()})


@pytest.mark.parametrize(("first", "step", "row"), [(0.05, 0.05, 0.01), (0.3, 0.0, 0.0)], ids=["in turn", "at once"])
def test_a_drafters_first_step_its_further_ones_and_its_branches_are_told_apart(clock, monkeypatch, first, step, row):
    class Timed(NeuralDrafter):
        def start(self, tokens, hidden):
            clock.now += 0.02 * len(tokens)

        def first_logits(self, tokens):
            clock.now += first
            return torch.zeros(1, 8)

        def next_logits(self, tokens, parents):
            clock.now += step + row * (len(tokens) - 1)
            return torch.zeros(len(tokens), 8)

    kind = SimpleNamespace(new_drafter=lambda run: Timed(run.sampler, run.tree_shape))
    monkeypatch.setitem(costs.DRAFTERS, "model", kind)
    measured = costs._drafting_costs(RunContext(Settings(branches=0), machine(clock), None), branching=True)
    assert measured == pytest.approx({"guess": step, "opening": first - step, "extra_row": row, "reading": 0.02})


@pytest.fixture
def timed(clock, monkeypatch, tmp_path):
    """Asks for a slow target's curve, and tells which passes that took."""
    monkeypatch.setenv("DRAFTSCOPE_HOME", str(tmp_path))
    monkeypatch.setattr(measurements, "_others_seconds", lambda cores: 0.0)
    target = SimpleNamespace(info="slow", machine="made up", context=256)

    def ask(slope, hurried_after=math.inf, far=False):
        made, monitor = [], Monitor()

        def time_pass(width):
            made.append(width)
            clock.now += 1
            if len(made) >= hurried_after:
                monitor.hurried.set()
            return 1 + slope * (width - 1)

        if not hurried_after:
            monitor.hurried.set()
        monkeypatch.setattr(costs, "pass_timer", lambda *_: time_pass)
        assert costs.measure_widths(target, monitor, far).at(16) == pytest.approx(1 + 15 * slope)
        return made

    return ask


def test_a_waiting_user_gets_one_sweep_until_a_job_has_had_time_for_all(timed):
    rough = timed(0.05, hurried_after=0)
    assert (set(rough), rough.count(16)) == ({*range(1, 14), 16}, 1)
    assert timed(0.05, hurried_after=0) == []
    assert len(timed(0.05, hurried_after=7)) == 7
    assert timed(0.06).count(16) == 3
    assert timed(0.06, hurried_after=0) == []


@pytest.mark.parametrize(("slope", "after", "far"), [(0.4, 0, False), (0.4, 7, False), (0.05, 0, True)])
def test_no_hurry_shortens_the_timing_where_width_is_expensive_or_the_curve_was_asked_for(timed, slope, after, far):
    assert timed(slope, after, far).count(16) == 3
