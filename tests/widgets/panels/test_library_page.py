import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLineEdit

from draftscope.app.library import store
from draftscope.app.library.entries import ENTRY_VERSION, Entry
from draftscope.app.library.index import listed
from draftscope.app.library.recordings import recording_path
from draftscope.widgets.panels.clear_watched import ClearWatchedDialog


@pytest.fixture
def open_page(window, qtbot):
    def show():
        window.session.show_page("runs")
        qtbot.waitUntil(lambda: not window.session.chores.busy, timeout=60_000)
        return window.pages["runs"]

    return show


def names(page):
    model = page.table.model()
    return [model.index(row, 0).data() for row in range(model.rowCount())]


def test_keys_search_rename_pin_and_open(window, open_page, recording, press, qtbot):
    for name in ("code", "story", "sky"):
        store.add_run(recording(name))
    page, session = open_page(), window.session
    press("Ctrl+A")
    qtbot.keyClicks(page.search, "lighthouse")
    assert (names(page), len(page.table.selectionModel().selectedRows())) == (["A story, hard to guess"], 1)
    page.search.clear()
    page.table.setFocus()
    press("F2")
    editor = page.table.findChild(QLineEdit)
    qtbot.keyClicks(editor, "<b>Mine")
    session.library.search("")  # as when more results have been read
    qtbot.keyClick(editor, Qt.Key.Key_Return)
    qtbot.waitUntil(lambda: "<b>Mine" in names(page))
    press("Ctrl+P")
    qtbot.waitUntil(lambda: names(page)[0] == "<b>Mine")
    assert [index.row() for index in page.table.selectionModel().selectedRows()] == [0]
    press("Return")
    assert session.playback.trace.header.title == "A story, hard to guess"


def test_a_search_with_all_selected_touches_only_the_rows_in_sight(window, open_page, press, qtbot, monkeypatch):
    entries = [Entry(id=str(number), name=f"run {number}", version=ENTRY_VERSION) for number in range(2000)]
    monkeypatch.setattr("draftscope.app.library.index.listed", lambda: iter(entries))
    page, calls = open_page(), []
    press("Ctrl+A")
    monkeypatch.setattr(Entry, "__eq__", lambda one, other: calls.append(one) or one is other)
    monkeypatch.setattr(
        "draftscope.widgets.panels.library_table._Model._cell", lambda _, entry, column: calls.append(entry) or ""
    )
    qtbot.keyClicks(page.search, "1")
    window.grab()
    assert len(window.session.library.selected) == sum("1" in entry.name for entry in entries)
    assert 0 < len(calls) < 500


def test_the_dialog_says_what_it_frees_and_clears_once_or_from_now_on(window, open_page, qtbot):
    path = store.writable_folder() / "2026-01-01-120000-0001-abcdef012345.jsonl"
    path.write_bytes(recording_path("sky").read_bytes())
    size = f"{path.stat().st_size / 1e3:.0f} kB"
    assert f"1 watched reply in {size}" in open_page().usage.text()
    for days, always, effect in (
        (3650, True, "No reply is that old."),
        (0, False, f"Deletes 1 reply, and frees {size}."),
    ):
        window.commands["library-clear"].trigger()
        dialog = next(each for each in window.findChildren(ClearWatchedDialog) if each.isVisible())
        qtbot.waitUntil(dialog.confirm.isEnabled)
        dialog.days.setValue(days)
        dialog.always.setChecked(always)
        assert dialog.effect.text() == effect
        dialog.confirm.click()
        qtbot.waitUntil(lambda: not window.session.chores.busy)
        assert (window.session.retention.days, len(list(listed()))) == ((3650, 1) if always else (0, 0))
