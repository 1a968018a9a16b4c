"""What the actions need from Qt: dialogs, the clipboard and the window itself."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QApplication, QFileDialog, QMessageBox, QWidget

from draftscope.app import VERSION
from draftscope.app.lessons.lesson import Lesson, own_lessons_folder
from draftscope.app.session.session import Session
from draftscope.app.storage.log import log_path
from draftscope.app.trace.file import SUFFIX
from draftscope.widgets.controls.actions import Entry
from draftscope.widgets.controls.style import Appearance
from draftscope.widgets.panels.clear_watched import ClearWatchedDialog
from draftscope.widgets.panels.labels import LabelsWindow
from draftscope.widgets.panels.relay import RelayDialog
from draftscope.widgets.panels.server import ConnectDialog
from draftscope.widgets.panels.what_if import WhatIfDialog
from draftscope.widgets.shell.help_windows import ListWindow, glossary_items, key_items
from draftscope.widgets.shell.lesson_dialogs import StartLessonDialog

_TRACES = f"Draftscope traces (*{SUFFIX});;All files (*)"


class Dialogs:
    def __init__(self, window: QWidget, session: Session, appearance: Appearance) -> None:
        self.window = window
        self._session = session
        self._appearance = appearance
        self.table: Mapping[str, Sequence[Entry]] = {}  # of actions, which is made with these dialogs

    def _ask_for_file(self, title: str, kinds: str, folder: Path | None = None) -> Path | None:
        name = QFileDialog.getOpenFileName(self.window, title, str(folder or self._recent_folder()), kinds)[0]
        return Path(name) if name else None

    def _recent_folder(self) -> Path:
        recent = self._session.preferences.recent
        return Path(recent[0]).parent if recent else Path.home()

    def open_run(self) -> None:
        if path := self._ask_for_file("Open a run", _TRACES):
            self._session.runs.open_file(path)

    def open_conversation(self) -> None:
        if path := self._ask_for_file("Open a conversation", "Conversations (*.json *.jsonl);;All files (*)"):
            self._session.open_conversation(path)

    def open_lesson(self) -> None:
        if path := self._ask_for_file("Open a lesson", "Lessons (*.json *.zip)", own_lessons_folder()):
            self._session.open_lesson(path)

    def _ask_where_to_save(self, title: str, kinds: str, suffix: str, save: Callable[[Path], None]) -> None:
        dialog = QFileDialog(self.window, title, str(self._recent_folder()), kinds)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(suffix)  # the dialog adds it, so that it also asks before replacing that name
        dialog.fileSelected.connect(lambda name: save(Path(name)))
        dialog.open()

    def save_run(self) -> None:
        self._ask_where_to_save("Save this run", _TRACES, SUFFIX, self._session.runs.save)

    def save_elsewhere(self) -> None:
        """Asks where to save the first of the session's unsaved work."""
        editor = self._session.editor
        runs = self._session.runs
        exercising = self._session.exercise
        if exercising.would_lose_changes:
            self._ask_where_to_save("Save your code", "Python files (*.py)", ".py", exercising.save_copy)
        elif editor.would_lose_changes:
            self._ask_where_to_save("Save the lesson", "Lessons (*.zip)", ".zip", editor.save_as_zip)
        elif runs.unsaved:
            runs.show(runs.unsaved[0])
            self.save_run()

    def clear_watched(self) -> None:
        self._session.show_page("runs")
        ClearWatchedDialog(self.window, self._session).open()

    def export(self, lessons: Sequence[Lesson] = ()) -> None:
        from draftscope.app.exports.subjects import LessonSubject
        from draftscope.app.session.exporting import exportable
        from draftscope.widgets.panels.export_dialog import ExportDialog  # Pillow isn't needed to open the window

        session = self._session
        preferences = self._session.preferences
        session.playback.set_playing(False)
        folder = Path(preferences.export_folder or Path.home())
        subjects = [LessonSubject(lessons)] if lessons else exportable(session)
        dialog = ExportDialog(self.window, subjects, self._appearance.theme.colours.dark, folder)
        dialog.exported.connect(lambda path: setattr(preferences, "export_folder", str(path.parent)))
        dialog.open()

    def start_lesson(self, offers_existing: bool = False) -> None:
        self._session.playback.set_playing(False)
        StartLessonDialog(self.window, self._session.editor, offers_existing).open()

    def glossary(self) -> None:
        ListWindow(self.window, "Glossary", glossary_items()).show()

    def keys(self) -> None:
        ListWindow(self.window, "Keys", key_items(self.table)).show()

    def what_if(self) -> None:
        self._session.playback.set_playing(False)
        WhatIfDialog(self.window, self._session).open()

    def connect_server(self) -> None:
        ConnectDialog(self.window, self._session).open()

    def watch_chats(self) -> None:
        RelayDialog(self.window, self._session).open()

    def compare_labels(self) -> None:
        LabelsWindow(self.window, self._session.relay).show()

    def copy(self, text: str) -> None:
        QApplication.clipboard().setText(text)

    def show_path(self, path: Path) -> None:
        QDesktopServices.openUrl(QUrl.fromLocalFile(path))

    def about(self) -> None:
        text = f"Draftscope {VERSION} shows speculative decoding token by token.\nFailures are logged in {log_path()}."
        box = QMessageBox(QMessageBox.Icon.NoIcon, "About Draftscope", text, parent=self.window)
        box.setTextFormat(Qt.TextFormat.PlainText)
        box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        box.open()
