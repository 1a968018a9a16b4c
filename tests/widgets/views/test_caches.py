import pytest

from draftscope.app.analysis.caches import caches_at, slots_at
from draftscope.app.trace.cursor import Frame
from draftscope.app.trace.rounds import Phase
from tests.widgets.views.reading import SIZES, at, read

pytestmark = pytest.mark.usefixtures("qapp")


def test_the_bar_of_committed_entries_keeps_its_origin_and_never_shrinks(recording):
    trace, bars = recording("sky"), []
    for step in range(1, 50):
        picture = read("caches", Frame(trace, step), SIZES[4])
        bars += [rect for rect, fill in picture.blocks if fill == picture.tint(picture.colours.blue, 0.75)]
    assert len(bars) == 49 and len({bar.left() for bar in bars}) == 1
    assert [bar.width() for bar in bars] == sorted(bar.width() for bar in bars)


def test_entries_stay_in_their_places_when_a_round_commits(recording):
    judged, committed = (read("caches", at(recording("sky"), 2, phase)) for phase in (Phase.JUDGE, Phase.COMMIT))
    assert judged.targets == committed.targets and committed.faults() == []


@pytest.mark.parametrize("name", ["sky", "sky-tree", "sky-mtp"])
def test_as_many_entries_are_struck_as_the_target_rolled_back(recording, name):
    trace = recording(name)
    for index, round_ in enumerate(trace.rounds[:-1]):
        frame = at(trace, index, Phase.COMMIT)
        target = caches_at(frame, slots_at(frame, 4))[0]
        assert target.states.count("cut") == round_.verified.caches.target - round_.committed.caches.target
