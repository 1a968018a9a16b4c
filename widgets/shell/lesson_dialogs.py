"""Asks which lesson a view is to go into."""

from pathlib import Path

from PySide6.QtWidgets import QLineEdit, QWidget

from draftscope.app.lessons.lesson import own_lesson_titles
from draftscope.app.session.lesson_editor import LessonEditor
from draftscope.widgets.controls.basic import combo
from draftscope.widgets.controls.dialog import FormDialog


class StartLessonDialog(FormDialog):
    def __init__(self, parent: QWidget, editor: LessonEditor, offers_existing: bool) -> None:
        existing = {str(path): title for path, title in own_lesson_titles().items()} if offers_existing else {}
        lesson = combo("Lesson", {"": "A new lesson"} | existing)
        title = QLineEdit(maxLength=200)
        entries: dict[str, QWidget] = {"Lesson": lesson, "Title": title} if existing else {"Title": title}
        if existing:
            super().__init__(parent, "Add this view as a step", "Which lesson is it for?", entries, "Add")
        else:
            super().__init__(parent, "New lesson", "What is on screen becomes its first step.", entries, "Start")
        self._editor = editor
        self.lesson = lesson
        self.title = title
        lesson.currentIndexChanged.connect(lambda index: title.setEnabled(index == 0))
        self.accepted.connect(self._start)
        title.setFocus()

    def _start(self) -> None:
        if path := self.lesson.currentData():
            self._editor.add_view_to(Path(path))
        else:
            self._editor.new(self.title.text())
