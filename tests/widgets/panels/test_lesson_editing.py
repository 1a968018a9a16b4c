from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent, QTextDocumentFragment
from PySide6.QtWidgets import QApplication, QToolTip

from draftscope.app.lessons.lesson import Lesson, Step, own_lesson_paths
from draftscope.widgets.panels.export_dialog import ExportDialog
from draftscope.widgets.shell.help_windows import ListWindow


def shown(label):
    return QTextDocumentFragment.fromHtml(label.text()).toPlainText()


def test_a_lesson_is_written_in_the_window_and_opens_from_its_zip_in_a_fresh_home(
    open_window, qtbot, press, tmp_path, monkeypatch
):
    def write(text):
        qtbot.keyClicks(QApplication.focusWidget(), text)

    window = open_window()
    window.session.preferences.export_folder = str(tmp_path)
    press("N", "Ctrl+D")
    dialog = QApplication.activeModalWidget()
    qtbot.keyClicks(dialog.title, "Misses")
    qtbot.keyClick(dialog.title, Qt.Key.Key_Return)
    window.activateWindow()
    qtbot.waitUntil(window.editor.words.title.hasFocus)
    panel = window.editor
    for title in ("One", "Two", "Four", "Three", "Five"):
        if title != "One":
            press("Esc", "N", "Ctrl+D")
        write(title)
        press("Tab")
        write("It said {own_tokn}" if title == "Two" else "Look.")
    press("Ctrl+Shift+D", "Ctrl+Shift+Del", "Ctrl+Z", "Ctrl+Shift+Z", "PgUp", "Alt+Shift+Up")
    panel.tabs["Question"].click()
    write("Yes")
    press("Tab")
    write("No")
    press("Tab", "Tab", "Tab", "Down", "PgUp")
    assert "Did you mean {own_token}?" in panel.warnings.text()
    panel.tabs["Text"].click()
    press("Tab", "End", "Left", "Left")
    write("e")
    assert panel.warnings.isHidden()
    corrected = shown(window.lesson_bar.text)
    assert corrected.startswith("It said “")
    panel.tabs["Picture"].click()
    press("Tab", "Tab", "Tab", "Tab", "Down")
    assert panel.picture.picture.currentData() in set(window.session.layout.shown) - {"machine"}
    views = window.session.layout.shown

    window.commands["export-lesson"].trigger()
    export = window.findChild(ExportDialog)
    export.form.format.setCurrentIndex(export.form.format.findData(".zip"))
    with qtbot.waitSignal(export.exported, timeout=120_000) as exported:
        export.export_button.click()
    window.close()

    monkeypatch.setenv("DRAFTSCOPE_HOME", str(tmp_path / "fresh"))
    assert not own_lesson_paths()
    window, files = open_window(), QMimeData()
    files.setUrls([QUrl.fromLocalFile(exported.args[0])])
    drop = QDropEvent(QPointF(), Qt.DropAction.CopyAction, files, Qt.MouseButton.NoButton, Qt.KeyboardModifier(0))
    window.dropEvent(drop)
    bar, seen = window.lesson_bar, []
    for key in ("PgDown", "PgDown", "B", "PgDown", "PgDown"):
        seen.append((shown(bar.title), shown(bar.text)))
        assert len(seen) != 2 or window.session.layout.shown == views
        press(key)
    assert [title for title, _ in seen] == ["One", "Two", "Three", "Four", "Five"]
    assert (seen[1][1], seen[3][1]) == (corrected, "Right. Look.")
    assert bar.isHidden()


def test_the_bar_keeps_text_as_text_links_terms_and_holds_its_height(window, qtbot, press, tmp_path):
    markup, long = '<a href="x"><img src=x></a> &amp;', "a choice that goes on and on " * 5
    steps = [Step(f"A token {markup} \u202e", "sky", title=markup, choices=("<b>", "no", long)), Step("So.", "sky")]
    window.session.lesson.play([Lesson(tmp_path / "lesson.json", "T", steps)])
    bar = window.lesson_bar
    qtbot.wait(30)
    assert shown(bar.title) == markup
    assert markup in shown(bar.text)
    assert "\u202e" not in bar.text.text()
    words = bar.choices[2].words
    assert shown(words).endswith(long)
    assert words.heightForWidth(words.width()) <= words.height()
    bar.next.setFocus()
    press("Tab", "Tab", "Tab", "Return")
    assert "token: " in QToolTip.text()
    height = bar.height()
    press("C")
    qtbot.wait(30)
    assert (shown(bar.text), window.session.layout.now.page, bar.height()) == ("Not quite. So.", "watch", height)
    press("Esc", "C")
    assert window.session.layout.now.page == "compare"


def test_help_searches_the_glossary_and_lists_every_key(window, qtbot):
    for name in ("glossary", "keys"):
        window.commands[name].trigger()
    glossary, keys = window.findChildren(ListWindow)
    qtbot.keyClicks(glossary.search, "BONUS")
    assert glossary.page.toPlainText().split()[0] == "bonus"
    listed = keys.page.toPlainText()
    assert all(each.label.rstrip("…") in listed for each in window.commands.declared.values() if each.keys)
