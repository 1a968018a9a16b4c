import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent, QPainter
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractSlider,
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QLabel,
    QPlainTextEdit,
    QScrollBar,
)

from app.analysis.labels import probability
from app.analysis.scene import Scene
from app.exports.palette import DARK, LIGHT
from app.lessons.lesson import own_lesson_paths
from app.library.recordings import TITLES, recording_path
from app.trace.cursor import last_frame
from app.trace.rounds import Phase
from tests.traces import hostile_trace, traces
from widgets.controls.view_widget import ViewWidget
from widgets.drawing.charts import AcceptanceChart
from widgets.drawing.theme import Theme
from widgets.shell.menus import MOVES
from widgets.views.text import TextView

LEFT = Qt.MouseButton.LeftButton


@pytest.mark.parametrize("unit", [11, 14, 17, 22, 30])
def test_every_percent_label_fits_its_axis(qtbot, recording, unit):
    qtbot.addWidget(chart := AcceptanceChart())
    chart.set_theme(Theme(unit=unit))
    chart.show_frame(last_frame(recording()))
    with qtbot.waitExposed(chart):
        chart.show()
    picture = chart.grab()
    with QPainter(picture) as painter:
        *_, labels = chart.getAxis("left").generateDrawSpecs(painter)
    assert [text for *_, text in labels] == ["0%", "50%", "100%"]


def test_the_prompt_wraps_between_words(qapp, recording):
    scene = Scene(last_frame(recording()))
    for width in range(300, 900, 20):
        prompt = [each for each in TextView().lay_out(scene, width, 16).fragments if each.word.ref.kind == "prompt"]
        assert {each.text[0] for each in prompt if each.line and not each.x} == {" "}


def test_charts_are_drawn_at_once_when_playing_gives_way_to_a_paused_run(window, recording):
    window.playback.open(recording(), 1, play=True)
    window.playback.open(recording("story"), 12)
    assert list(window.stage.acceptance.curve.getData()[1]) == [100, 50]


def test_it_opens_on_a_recording_that_is_marked_as_one(window):
    assert window.transport.origin.text().startswith("Recording: ")
    assert window.playback.trace.header.target.name.endswith("1.7B-Instruct")
    assert "GB of memory" in window.setup.footprint.text()
    assert "easy" in window.setup.example.currentText()


def test_keys_alone_reach_the_first_rejection_and_its_numbers(window, press, qtbot):
    press("Alt+F")
    file_menu = QApplication.activePopupWidget()
    for key in ("Down", "Down", "Right", "Down", "Return"):
        qtbot.keyClick(QApplication.activePopupWidget(), getattr(Qt.Key, f"Key_{key}"))
    assert not file_menu.isVisible()
    trace = window.playback.trace
    assert trace.header.title == TITLES["story"]

    press("Home", "N")
    frame, round_ = window.playback.frame, trace.rounds[trace.rejections[0]]
    assert (frame.round_index, frame.phase) == (trace.rejections[0], Phase.JUDGE)
    press("Left", *["Down"] * (round_.rejected[0] + 1))
    assert window.playback.frame.phase == Phase.VERIFY
    guess = round_.guesses[round_.rejected[0]]
    p = round_.verified.outputs[guess.parent + 1].p_of(guess.token)
    assert window.stage.inspector.isVisible()
    assert f"p = {probability(p)}, q = {probability(guess.q)}" in window.stage.inspector.accessibleDescription()
    press("End")
    assert window.playback.frame.at_end


@settings(max_examples=25)
@given(traces, st.lists(st.sampled_from(list(MOVES)), min_size=1, max_size=8), st.integers(0, 5))
def test_the_picture_at_a_position_does_not_depend_on_the_path(window, trace, moves, detail):
    from app.trace.trace import Trace

    def pictures():
        QApplication.processEvents()
        return [
            view.grab().toImage()
            for view in (
                window.stage.text,
                window.stage.round,
                window.stage.headline,
                window.stage.details.currentWidget(),
            )
        ]

    window.stage.details.setCurrentIndex(detail)
    window.playback.open(trace)
    for move in moves:
        window.menus.actions[move].trigger()
        window.grab()
    walked = pictures()
    window.playback.open(Trace.of(trace.events), window.playback.frame.step)
    assert pictures() == walked


def test_a_focused_control_keeps_its_arrow_keys(window, press):
    guesses = window.setup.fields["k"][1]
    guesses.setValue(3)
    guesses.setFocus()
    press("Up")
    assert (guesses.value(), window.playback.scene.selection) == (4, None)


def test_guesses_appear_one_by_one_and_then_are_judged(window, qtbot):
    seen = []
    window.playback.changed.connect(
        lambda: seen.append((window.playback.frame.phase, window.playback.frame.shown_guesses))
    )
    window.playback.set_pace(3)
    window.playback.toggle()
    qtbot.waitUntil(lambda: (Phase.JUDGE, 5) in seen, timeout=30_000)
    assert seen[:7] == [*((Phase.DRAFT, count) for count in range(1, 6)), (Phase.VERIFY, 5), (Phase.JUDGE, 5)]


def test_clicks_go_to_a_round_and_drags_copy_tokens(window, press, qtbot):
    trace, text = window.playback.trace, window.stage.text
    window.playback.move(lambda frame: 2 + 4 * 3 + 3)
    text.repaint()
    spots = {ref: rect.center().toPoint() for rect, ref in reversed(text.targets)}
    start, end = trace.locate(1), trace.locate(5)
    qtbot.mousePress(text, LEFT, pos=spots[start])
    qtbot.mouseMove(text, spots[end])
    qtbot.mouseRelease(text, LEFT, pos=spots[end])
    press("Ctrl+C")
    assert QApplication.clipboard().text() == trace.text_of(trace.tokens[1:6])
    press("Ctrl+Shift+C")
    assert QApplication.clipboard().text() == trace.end.text

    qtbot.mouseClick(text, LEFT, pos=spots[start])
    assert (window.playback.frame.round_index, window.playback.scene.selection) == (0, start)
    press("End")
    chart = window.stage.acceptance
    qtbot.mouseClick(chart.viewport(), LEFT, pos=chart.mapFromScene(chart.getViewBox().mapViewToScene(QPointF(7, 50))))
    assert window.playback.frame.round_index == 6
    qtbot.mouseClick(window.scrubber, LEFT, pos=window.scrubber.rect().topLeft() + QPointF(8, 8).toPoint())
    assert window.playback.frame.round_index == 0
    press("End", "6")
    window.stage.misses.clicked.emit(window.stage.misses.model().index(1, 0))
    assert window.playback.frame.round_index == trace.rejections[1]


@pytest.mark.parametrize("name", TITLES)
def test_every_view_paints_every_recording(window, name):
    window.filing.open_recording(name)
    colourings = ("fate", "probability", "entropy", "round")
    for index, step in enumerate([*range(10), *window.playback.trace.rejections[:1], window.playback.trace.steps - 1]):
        window.playback.move(lambda frame, step=step: step)
        window.playback.set_options(colouring=colourings[index % 4], show_mask=index % 3 == 0, show_template=index == 2)
        window.playback.select_neighbour(-1)
        window.stage.details.setCurrentIndex(index % 6)
        window.grab()
    assert window.stage.text.targets
    assert window.stage.round.targets


def test_save_drop_and_recent_files(window, tmp_path):
    window.filing.save(tmp_path / "a & b.jsonl")
    assert (tmp_path / "a & b.jsonl").read_bytes() == recording_path("code").read_bytes()
    (tmp_path / "bad.jsonl").write_text("hello")
    dropped = QMimeData()
    dropped.setUrls([QUrl.fromLocalFile(tmp_path / name) for name in ("a & b.jsonl", "bad.jsonl")])
    window.dropEvent(QDropEvent(QPointF(), Qt.DropAction.CopyAction, dropped, LEFT, Qt.KeyboardModifier.NoModifier))
    assert (len(window.stage.runs.runs), window.preferences.recent) == (2, [str(tmp_path / "a & b.jsonl")])
    assert "isn't a Draftscope trace" in window.banner.message.text()


def test_layout_and_settings_come_back(open_window):
    first = open_window()
    chosen = replace(first.setup.settings(), prompt="mine", k=7, temperature=0.5)
    first.setup.set_settings(chosen)
    first.choose_theme("dark")
    first.stage.splitters["across"].setSizes([500, 500])
    first.close()
    second = open_window()
    assert (second.setup.settings(), second.playback.theme.colours) == (chosen, DARK)
    left, right = second.stage.splitters["across"].sizes()
    assert left == pytest.approx(right, abs=3)


def test_the_theme_follows_the_system(window, monkeypatch):
    hints = QApplication.styleHints()
    for scheme, colours in ((Qt.ColorScheme.Dark, DARK), (Qt.ColorScheme.Light, LIGHT)):
        monkeypatch.setattr(type(hints), "colorScheme", lambda self, scheme=scheme: scheme)
        hints.colorSchemeChanged.emit(scheme)
        assert window.playback.theme.colours == colours


def test_text_stays_text_and_controls_have_names(window):
    window.show_run(hostile_trace(), 8)
    window.show_lab()
    assert {label.textFormat() for label in window.findChildren(QLabel) if label.text()} == {Qt.TextFormat.PlainText}
    kinds = (QAbstractButton, QAbstractSlider, QAbstractSpinBox, QComboBox, QPlainTextEdit, ViewWidget)
    controls = [
        each
        for kind in kinds
        for each in window.findChildren(kind)
        if each.isVisible() and not isinstance(each, QScrollBar)
    ]
    assert [
        each for each in controls if not (each.accessibleName() or (isinstance(each, QAbstractButton) and each.text()))
    ] == []


def test_any_two_runs_race_and_their_first_difference_is_named(window, press):
    press("R")
    assert window.race.race.verdict == "All 96 tokens are the same."
    window.filing.open_recording("story")
    press("C")
    assert window.race.race.verdict.startswith("They first differ at token 1: ")
    assert [lane.title for lane in window.race.race.lanes] == [TITLES["story"], TITLES["code"]]


def test_the_calculator_shows_the_published_figures_and_takes_a_runs_values(window):
    calculator = window.lab.calculator
    assert "for 3.69 times the speed and 1.63 times" in calculator.sentence.text()
    calculator.take_run()
    assert calculator.sliders["hit_rate"].value() == round(100 * window.playback.trace.totals[-1].hit_rate)


def test_a_teacher_builds_a_lesson_from_their_own_view(window):
    window.show_run(hostile_trace(), 4)
    window.playback.select_neighbour(1)
    selection = window.playback.scene.selection
    window.teaching.add_view_as_step("Mine", "<b>{round_accepted}</b> of {round_guesses} {unknown}")
    window.running.race_against_plain()
    window.teaching.add_view_as_step("Mine", "A race")
    window.filing.open_recording("story")
    window.teaching.open_lesson(own_lesson_paths()[0])
    assert window.lesson_bar.text.text() == "<b>3</b> of 4 {unknown}"
    assert (window.playback.frame.step, window.playback.scene.selection) == (4, selection)
    window.teaching.turn(1)
    assert window.race.isVisible()


def test_a_prediction_is_answered_before_the_reveal(window):
    window.teaching.start_tour(1)
    window.teaching.turn(1)
    window.lesson_bar.choices[0].click()
    assert window.lesson_bar.text.text().startswith("Not quite. ")


def test_the_whole_tour_plays_by_clicker_with_no_torch_and_no_network():
    done = subprocess.run(
        [sys.executable, "tests/widgets/walk_tour.py"],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert (done.returncode, "Traceback" in done.stderr) == (0, False), done.stderr
    assert [title[0] for title in done.stdout.splitlines() if title[0].isdigit()] == list("12345678")
