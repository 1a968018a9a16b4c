import pytest

from draftscope.app.analysis.overlap import SKILL, as_changed, dragged_to, recorded_overlap, simulate
from draftscope.app.analysis.scene import Scene
from draftscope.app.trace.cursor import Frame


@pytest.mark.parametrize("name", ["sampling", "tree", "lookup"])
def test_the_drafters_odds_change_what_is_accepted_and_not_what_is_written(recording, name):
    trace = recording(name)
    frame = Frame(trace, Frame(trace, 0).next_rejection())
    recorded, shares = recorded_overlap(Scene(frame)), set()
    for values in ({}, {SKILL: -1}, {SKILL: 1}, dragged_to(recorded, 0, 0.5)):
        overlap = as_changed(Scene(frame, values=values), recorded)
        tally = simulate(overlap.p, overlap.offers, 50_000)
        assert tally.shares == pytest.approx(recorded.p, abs=0.01)
        assert sum(tally.accepted) / 50_000 == pytest.approx(overlap.acceptance, abs=0.01)
        shares.add(round(overlap.acceptance, 2))
    assert len(shares) >= 3
