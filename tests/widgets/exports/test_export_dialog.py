import psutil
import pytest
from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QAbstractButton, QComboBox, QLineEdit, QSpinBox

from draftscope.app.analysis.scene import Scene
from draftscope.app.exports.export import Export
from draftscope.app.exports.palette import DARK
from draftscope.app.exports.subjects import LessonSubject, RaceSubject, ResultSubject, RunSubject
from draftscope.app.lessons.archive import find_lessons
from draftscope.app.results import bundled_result
from draftscope.app.trace.cursor import Frame
from draftscope.widgets.panels.export_dialog import ExportDialog
from draftscope.widgets.views.registry import VIEWS


@pytest.fixture
def dialog(qtbot, recording, tmp_path):
    trace = recording("story")
    subjects = [
        RunSubject(Scene(Frame(trace, 20)), ("text", "round")),
        RaceSubject(trace),
        ResultSubject(bundled_result("sweep")),
        LessonSubject(find_lessons("tour")[:1]),
    ]
    dialog = ExportDialog(None, subjects, True, tmp_path)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose, False)
    qtbot.addWidget(dialog)
    with qtbot.waitActive(dialog):
        dialog.open()
        dialog.activateWindow()
    yield dialog
    dialog.process.shut_down()


def choose(box, text):
    place = box.findText(text, Qt.MatchFlag.MatchContains)
    assert place >= 0
    box.setCurrentIndex(place)


def test_it_offers_the_screen_first_then_each_view_with_its_own_formats_and_name(dialog, qtbot):
    form = dialog.form
    assert form.what.currentText() == "What is on screen"
    assert all(form.what.findText(f"One view: {view.title}") > 0 for view in VIEWS.values() if view.place != "page")
    for what, formats, name in (
        ("table of tokens", [".csv"], "smollm2-1-7b-a-story-hard-to-guess.csv"),
        ("The race", [".png", ".svg", ".gif"], "smollm2-1-7b-race.png"),
        ("Which k", [".png", ".svg", ".csv"], "smollm2-1-7b-sweep.png"),
        ("Lesson", [".pdf", ".html", ".zip"], ".pdf"),
    ):
        before = dialog.preview.image
        choose(form.what, what)
        assert [form.format.itemData(place) for place in range(form.format.count())] == formats
        assert form.name.text().endswith(name)
        qtbot.waitUntil(lambda before=before: dialog.preview.image != before)
    controls = [
        each for kind in (QComboBox, QSpinBox, QLineEdit, QAbstractButton) for each in dialog.findChildren(kind)
    ]
    unnamed = [each for each in controls if each.isVisible() and not each.accessibleName()]
    assert not unnamed


def test_from_the_keyboard_it_asks_before_replacing_and_then_exports(dialog, qtbot, tmp_path):
    (tmp_path / "mine.gif").write_text("precious")
    dialog.form.name.selectAll()
    qtbot.keyClicks(dialog.form.name, "mine.gif")
    assert (dialog.form.suffix, dialog.form.export().rounds) == (".gif", range(2, 5))
    choose(dialog.form.preset, "960")
    dialog.form.first.setValue(5)
    qtbot.keyClick(dialog.form.name, Qt.Key.Key_Return)
    assert "already exists" in dialog.banner.message.text()
    qtbot.keyClick(dialog.focusWidget(), Qt.Key.Key_Return)
    assert not dialog.process.busy and (tmp_path / "mine.gif").read_text("utf-8") == "precious"

    dialog.export()
    with (
        qtbot.waitSignal(dialog.exported, timeout=120_000) as exported,
        qtbot.waitSignal(dialog.process.progressed, timeout=120_000),
    ):
        qtbot.keyClick(dialog.banner.accept, Qt.Key.Key_Space)
        assert dialog.process.busy
    assert exported.args == [tmp_path / "mine.gif"] and not dialog.isVisible()
    with Image.open(tmp_path / "mine.gif") as gif:
        assert gif.size == (960, 540) and gif.n_frames > 4
        assert "#{:02x}{:02x}{:02x}".format(*gif.convert("RGB").getpixel((0, 0))) == DARK.panel


def test_escape_stops_a_gif_and_leaves_no_file(dialog, qtbot, tmp_path):
    choose(dialog.form.format, "GIF")
    dialog.form.last.setValue(40)
    with qtbot.waitSignal(dialog.process.progressed, timeout=120_000):
        dialog.export()
    with qtbot.waitSignal(dialog.process.stopped, timeout=120_000):
        qtbot.keyClick(dialog, Qt.Key.Key_Escape)
    assert not dialog.isVisible() and not list(tmp_path.iterdir())


@pytest.mark.parametrize("ending", ["it is killed", "it hangs and is stopped", "the app quits"])
def test_an_export_that_is_cut_short_leaves_no_file(dialog, qtbot, tmp_path, monkeypatch, ending):
    monkeypatch.setattr("draftscope.widgets.exports.process._PATIENCE_SECONDS", 0.2)
    choose(dialog.form.format, "GIF")
    dialog.form.last.setValue(40)
    before = set(psutil.Process().children())
    with qtbot.waitSignal(dialog.process.progressed, timeout=120_000):
        dialog.export()
    [child] = [each for each in set(psutil.Process().children()) - before if "ExportService" in each.cmdline()[-1]]
    assert list(tmp_path.glob("*.part"))
    signal = dialog.process.failed if ending == "it is killed" else dialog.process.stopped
    with qtbot.waitSignal(signal, timeout=120_000):
        if ending == "it is killed":
            child.kill()
        elif ending == "the app quits":
            dialog.process.shut_down()
        else:
            child.suspend()
            dialog.process.stop()
    assert not child.is_running()
    assert not list(tmp_path.iterdir())


def test_an_export_s_own_error_is_shown(dialog, qtbot, tmp_path):
    with qtbot.waitSignal(dialog.process.failed, timeout=120_000):
        dialog.process.start(Export(ResultSubject(bundled_result("sweep")), tmp_path / "sweep.gif"))
    assert dialog.banner.message.text().startswith("Can't export to sweep.gif")


def test_it_copies_and_names_a_missing_folder(dialog, tmp_path):
    clipboard = QGuiApplication.clipboard()
    choose(dialog.form.preset, "1920")
    dialog.copy_button.click()
    assert clipboard.image().size().toTuple() == (1920, 1080)
    choose(dialog.form.what, "table of tokens")
    dialog.copy_button.click()
    assert clipboard.text().startswith("round,position,token_id")
    clipboard.clear()
    dialog.form.folder.setText(str(tmp_path / "gone"))
    dialog.export()
    assert "There is no folder" in dialog.banner.message.text() and not dialog.process.busy
