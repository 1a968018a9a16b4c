"""The measurement of costs, on a made-up machine whose clock moves by what each call is said to cost."""

from types import SimpleNamespace

import pytest
import torch

from draftscope.app.drafters.kind import RunContext
from draftscope.app.drafters.neural import NeuralDrafter
from draftscope.app.measuring import costs, passes
from draftscope.app.progress import Monitor
from draftscope.app.settings.schema import Settings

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
