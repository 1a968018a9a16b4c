import json

import pytest
from PySide6.QtCore import QEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QSlider, QToolButton

from draftscope.app.analysis.code_walk import NAMES
from draftscope.app.analysis.things import Thing
from draftscope.app.library.recordings import LISTED
from draftscope.app.trace.rounds import Phase
from tests.widgets.views.reading import at, read


def show(window, recording, round_index):
    window.session.runs.open_recording(recording)
    window.session.playback.move(lambda frame: frame.to_round(round_index))
    window.grab()


def point_at(widget, thing):
    rect = min((rect for rect, each in widget.things if each is thing), key=lambda rect: rect.width())
    window = widget.window()  # for a widget, Qt would move the screen's one pointer, and the event could come late
    QTest.mouseMove(window.windowHandle(), widget.mapTo(window, rect.center().toPoint()))
    QApplication.processEvents()


def test_beside_the_code_the_arrows_go_guess_by_guess(window, press):
    playback = window.session.playback
    show(window, "sky-sampled", 10)
    press("K")
    seen = []
    for key in ("Left", "Left", "Left", "Right", "K", "Right", "Left", "."):
        press(key)
        seen.append((playback.frame.phase, playback.frame.guess_number))
    judge, verify = Phase.JUDGE, Phase.VERIFY
    assert seen == [(judge, 2), (judge, 1), (verify, 0), (judge, 1), (judge, 1), (judge, 0), (verify, 0), (judge, 1)]


def test_pointing_at_a_name_lights_its_thing_and_only_beside_the_code(window, press):
    show(window, "sky-sampled", 10)
    machine = window.stage.pane("machine").picture
    point_at(machine, Thing.DRAFTER)
    assert window.session.playback.scene.pointed is None
    press("K")
    window.grab()
    code = window.stage.pane("code").picture
    for source, other, thing in ((code, machine, Thing.Q), (machine, code, Thing.DRAFTER)):
        QApplication.sendEvent(other, QEvent(QEvent.Type.Leave))
        before = other.grab().toImage()
        point_at(source, thing)
        assert window.session.playback.scene.pointed is thing
        assert other.grab().toImage() != before


def test_every_name_in_the_code_has_its_thing_in_a_sampled_machine(qapp, recording):
    picture = read("machine", at(recording("sky-sampled"), 10, Phase.JUDGE))
    assert set(NAMES.values()) <= {thing for _, thing in picture.things}


@pytest.mark.parametrize("name", LISTED)
def test_the_code_is_whole_and_legible(qapp, recording, name):
    for size in ((520, 440, 15), (1240, 480, 20)):
        for phase in Phase:
            assert read("code", at(recording(name), 3, phase), size).faults() == []


def test_nothing_beside_the_game_gives_its_answer_away(window):
    show(window, "sky", 9)
    for name in ("be-the-drafter", "inspector", "code"):
        window.session.layout.show_view(name)
    for name in ("numbers", "inspector", "code"):
        assert window.stage.pane(name).picture.scene.frame.round_index == 8


def test_a_step_that_names_a_control_has_that_one_alone(window, tmp_path):
    step = {"trace": "sky", "at": 3, "views": ["pass-cost"]}
    steps = [step | {"control": control} for control in ("", "pass_tokens", "none")]
    (path := tmp_path / "lesson.json").write_text(json.dumps({"version": 3, "title": "", "steps": steps}))
    window.session.lesson.open([path])
    pane = window.stage.pane("pass-cost")
    seen = []
    for place in range(3):
        window.session.lesson.go(place)
        QApplication.processEvents()
        seen.append([any(each.isVisible() for each in pane.findChildren(kind)) for kind in (QSlider, QToolButton)])
    assert seen == [[True, True], [True, False], [False, False]]


@pytest.mark.parametrize(("field", "kind"), [("control", "control"), ("highlight", "view")])
def test_a_misspelt_name_in_a_step_is_named_in_an_error(window, tmp_path, field, kind):
    steps = [{"trace": "sky", "views": ["pass-cost"], field: "pass_token"}]
    (path := tmp_path / "lesson.json").write_text(json.dumps({"version": 3, "title": "", "steps": steps}))
    window.session.lesson.open([path])
    assert window.session.notices.current.text == f"lesson.json, step 1: there is no {kind} 'pass_token'."
