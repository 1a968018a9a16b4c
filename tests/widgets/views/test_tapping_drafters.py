"""EAGLE-3 and DFlash in the pictures."""

import pytest
from PySide6.QtCore import QRectF

from draftscope.app.analysis.caches import caches_at, slots_at
from draftscope.app.analysis.pacing import motion_seconds
from draftscope.app.trace.cursor import Frame, last_frame
from draftscope.app.trace.rounds import Phase
from draftscope.widgets.views.machine.layout import plan_for
from draftscope.widgets.views.machine.taps import taps_of
from draftscope.widgets.views.registry import VIEWS
from tests.timed_traces import as_dflash, as_eagle3, chain
from tests.widgets.views.reading import SIZES, at, read

pytestmark = pytest.mark.usefixtures("qapp")


def guesses_on_show(frame):
    return {ref.slot for _, ref in read("machine", frame).targets if ref.kind == "guess" and ref.round == 1}


def test_a_tap_is_at_its_layer_s_height():
    frame = at(as_eagle3(chain(2), taps=(2, 14, 25), target_layers=28), 0, Phase.DRAFT)
    picture = read("machine", frame)
    plan = plan_for(picture, QRectF(0, 0, *SIZES[0][:2]), frame)
    heights = [(plan.stack.bottom() - tap.outlet.y()) / plan.stack.height() for tap in taps_of(plan, picture.unit)]
    assert heights == pytest.approx([2 / 28, 14 / 28, 25 / 28])
    assert {"layer 2", "layer 14", "layer 25", "joined", "one layer"} <= set(picture.texts)


def test_a_block_s_guesses_come_all_at_once_and_a_head_s_one_by_one():
    def counts(trace):
        return {len(guesses_on_show(at(trace, 1, Phase.DRAFT, tenths / 10))) for tenths in range(11)}

    assert counts(as_eagle3(chain(2, 2))) == {0, 1, 2, 3, 4}
    assert counts(as_dflash(chain(2, 2))) == {0, 4}
    filling = at(as_dflash(chain(2, 2)), 1, Phase.DRAFT, 0.7)
    assert (read("machine", filling).texts.count("mask"), filling.shown_guesses) == (4, 0)


def test_a_block_takes_the_same_time_on_screen_however_many_guesses_it_has():
    few, many = (motion_seconds(at(as_dflash(chain(1, guesses=count)), 0, Phase.DRAFT)) for count in (2, 15))
    assert few == many


def test_a_head_s_cache_runs_a_token_ahead_and_a_block_s_does_not():
    frames = [at(made(chain(2)), 0, Phase.DRAFT) for made in (as_eagle3, as_dflash)]
    assert [caches_at(frame, slots_at(frame, 2))[1].offset for frame in frames] == [1, 0]


@pytest.mark.parametrize(
    "trace",
    [
        as_eagle3(chain(2, 0)),
        as_eagle3(chain(2, 0), taps=(0, 1, 2), target_layers=2, share=0.9),
        as_dflash(chain(2, 15, guesses=15)),
        as_dflash(chain(0, 0, guesses=0), taps=(*range(63), 999), block_size=4096, share=1e-6),
    ],
)
def test_no_text_of_the_machine_is_clipped_or_overlaps(trace):
    for size in SIZES:
        for frame in (Frame(trace, 0), at(trace, 1, Phase.DRAFT), at(trace, 1, Phase.JUDGE)):
            assert read("machine", frame, size).faults() == []


def test_every_picture_draws_a_block(recording):
    frame = last_frame(as_dflash(recording("losing")))
    pictures = [name for name, view in VIEWS.items() if view.place == "picture"]
    assert {name: faults for name in pictures if (faults := read(name, frame).faults())} == {}
