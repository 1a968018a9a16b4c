import pytest
from msgspec.structs import replace
from PySide6.QtWidgets import QFileDialog, QMenuBar

from draftscope.app.errors import DraftscopeError
from draftscope.app.lessons.archive import find_lessons
from draftscope.app.settings.messages import Message
from draftscope.app.settings.preferences import load_preferences
from draftscope.app.trace.trace import Trace
from draftscope.widgets.shell.unsaved import UnsavedDialog


@pytest.fixture
def chatting(window, pair, finish):
    window.session.setup.replace_all(replace(pair, max_new_tokens=6))
    window.commands["run"].trigger()
    finish(window)
    return window


def send(window, qtbot, finish, text):
    window.commands["prompt"].trigger()
    qtbot.keyClicks(window.prompt_bar.prompt, text)
    window.prompt_bar.reply.click()
    finish(window)


def test_the_same_reply_can_be_sent_twice_in_a_row(chatting, qtbot, finish):
    for _ in range(2):
        send(chatting, qtbot, finish, "continue")
    settings = chatting.session.playback.trace.header.settings
    assert (settings.history[2].content, settings.prompt, len(settings.history)) == ("continue", "continue", 4)


def test_undo_brings_back_what_the_app_has_cleared_or_replaced(chatting, qtbot, finish, press):
    box = chatting.prompt_bar.prompt
    send(chatting, qtbot, finish, "sent")
    assert box.toPlainText() == ""
    box.setFocus()
    press("Ctrl+Z")
    assert (box.toPlainText(), chatting.session.setup.chosen.prompt) == ("sent", "sent")
    box.setPlainText("a draft")
    chatting.commands["edit-message"].trigger()
    press("Ctrl+Z")
    assert box.toPlainText() == "a draft"


def test_the_tour_plays_after_the_first_turn_of_a_chat_was_closed(window):
    session, first = window.session, window.session.playback.trace
    history = (Message("user", first.header.settings.prompt), Message("assistant", first.text))
    header = replace(first.header, settings=replace(first.header.settings, history=history))
    session.runs.add(Trace.of([header, *first.events[1:]]), session.runs.sources[first])
    session.runs.close(first)
    session.lesson.start_tour()
    for _ in range(4):
        assert session.playback.trace is session.lesson.slide.frame.trace
        session.turn(1)


@pytest.fixture
def unsaved(window, monkeypatch):
    def full(*arguments):
        raise DraftscopeError("The disk is full.")

    window.session.editor.new("Mine")
    monkeypatch.setattr("draftscope.app.session.lesson_editor.write_atomically", full)
    window.session.editor.set(text="precious")
    assert not window.close()
    return window.findChild(UnsavedDialog)


def test_closing_asks_about_edits_that_could_not_be_saved_and_they_can_be_saved_elsewhere(window, unsaved, tmp_path):
    assert "the lesson “Mine”" in unsaved.message.text()
    unsaved.save.click()
    window.findChild(QFileDialog).fileSelected.emit(str(tmp_path / "mine.zip"))
    window.findChild(QFileDialog).close()
    assert find_lessons(tmp_path / "mine.zip")[0].steps[0].text == "precious"
    assert window.close()


def test_they_can_be_given_up(window, unsaved):
    unsaved.discard.click()
    assert not window.isVisible()


def test_a_preference_reaches_the_disk_while_the_window_is_open(window, qtbot):
    window.session.looks.set_theme("dark")
    qtbot.waitUntil(lambda: load_preferences().theme == "dark", timeout=30_000)
    assert "window" in load_preferences().layout


def test_another_page_shows_the_progress_of_a_run_that_is_loading(window, pair, held, qtbot):
    from draftscope.app.models.pytorch.networks.lean import LeanNetwork

    entered, released = held(LeanNetwork, "__init__")
    window.session.setup.replace_all(pair)
    window.session.run()
    window.session.show_page("runs")
    qtbot.waitUntil(entered.is_set, timeout=120_000)
    qtbot.waitUntil(lambda: window.prompt_bar.status.isVisible() and "Loading" in window.prompt_bar.status.text())
    window.session.show_page("watch")
    qtbot.waitUntil(window.stage.loading.isVisible)
    released.set()


def test_the_page_tabs_are_in_the_window_where_the_menu_bar_is_not(open_window, monkeypatch):
    monkeypatch.setattr(QMenuBar, "isNativeMenuBar", lambda bar: True)
    window = open_window()
    window.menuBar().hide()
    assert window.page_tabs.isVisible()
    window.session.layout.set(presenting=True)
    assert not window.page_tabs.isVisible()
