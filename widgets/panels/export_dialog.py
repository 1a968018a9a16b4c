"""The one dialog for everything that leaves the app as a file. It never blocks the event loop."""

import os
from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QMimeData, Qt, QTimer, Signal
from PySide6.QtGui import QGuiApplication, QImage, QKeySequence, QShortcut
from PySide6.QtWidgets import QDialog, QProgressBar, QWidget

from draftscope.app.errors import BadInputError, DraftscopeError
from draftscope.app.exports.export import Export
from draftscope.app.exports.subjects import LessonSubject, Subject
from draftscope.app.exports.table import table_of
from draftscope.app.progress import Progress
from draftscope.app.session.notices import Notices
from draftscope.widgets.controls.basic import button, column, label, row
from draftscope.widgets.exports.form import ExportForm
from draftscope.widgets.exports.preview import ExportPreview, preview_of
from draftscope.widgets.exports.process import ExportProcess
from draftscope.widgets.exports.render import image_of, render
from draftscope.widgets.panels.banner import Banner

_NOTES = {
    ".gif": "One frame of the animation, which plays at reading pace.",
    ".svg": "Stays sharp at any size, and its text can be edited.",
    ".html": "A page with these views and step controls, in one file that needs no network.",
    ".csv": "The first rows.",
}
_LESSON_NOTES = {
    ".pdf": "The first slide. Each question gets a second page with its answer. The speaker's notes are left out.",
    ".html": "One file with the pictures, their motion and the questions. The speaker's notes are left out.",
    ".zip": "Opens when it is dropped on Draftscope. It has the speaker's notes, and each run's prompt and answer. "
    "Paths are left out, and so are system messages and earlier turns, unless a step shows the chat template.",
}
_WHOLE_RUNS_NOTE = (
    "Opens when it is dropped on Draftscope. It has the speaker's notes and the whole runs, "
    "with their system messages, earlier turns, paths and servers' addresses."
)
_COPIED = (".png", ".svg", ".csv")
_PREVIEW_DELAY_MS = 60  # so that arrowing through the list doesn't paint each entry


class ExportDialog(QDialog):
    """The export dialog, to be shown with `open()`. `subjects` is what can be exported, the one on screen first."""

    exported = Signal(Path)

    def __init__(self, parent: QWidget | None, subjects: Sequence[Subject], dark: bool, folder: Path | str) -> None:
        super().__init__(parent)
        self.setWindowTitle("Export")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._closing = False
        self._notices = Notices()
        self.form = ExportForm(subjects, dark, Path(folder))
        self.preview = ExportPreview()
        self.note = label("", "note", True)
        self.banner = Banner(self._notices)
        self.status = label()
        self.bar = QProgressBar(textVisible=False)
        self.status.setAccessibleName("Status")
        self.bar.setAccessibleName("Progress")
        self.copy_button = button("Copy", self.copy)
        self.close_button = button("Close", self._stop_or_close)
        self.export_button = button("Export", self.export, primary=True)
        self.copy_button.setAccessibleName("Copy to the clipboard")
        self.copy_button.setToolTip("Copy to the clipboard")
        self.export_button.setAccessibleName("Export")

        line = self.fontMetrics().height()
        self.form.setMinimumWidth(22 * line)
        self.note.setMinimumHeight(2 * line)
        self.note.setAlignment(Qt.AlignmentFlag.AlignHCenter | Qt.AlignmentFlag.AlignTop)
        self.bar.setFixedWidth(12 * line)
        body = row(column(self.preview, self.note, grow=self.preview), column(self.form, None))
        body.setStretch(0, 1)
        body.setSpacing(line)
        buttons = row(self.bar, self.status, None, self.copy_button, self.close_button, self.export_button)
        self.setLayout(column(body, self.banner, buttons, margin=14))
        self.export_button.setDefault(True)
        QShortcut(QKeySequence.StandardKey.Copy, self).activated.connect(self.copy_button.click)

        self.process = ExportProcess(self)
        self.process.progressed.connect(self._show_progress)
        self.process.done.connect(self._done)
        self.process.failed.connect(self._failed)
        self.process.stopped.connect(lambda: self._ended("Stopped. Nothing was written."))
        self._preview_timer = QTimer(self, singleShot=True, interval=_PREVIEW_DELAY_MS)
        self._preview_timer.timeout.connect(self._show_preview)
        self.form.changed.connect(self._changed)
        for field in (self.form.name, self.form.folder):
            field.textChanged.connect(lambda: self._notices.dismiss())  # its offer to replace was about another file
        self._changed()
        self.form.what.setFocus()
        self.resize(self.sizeHint().boundedTo(parent.window().size() * 0.95) if parent else self.sizeHint())

    def export(self) -> None:
        request = self.form.export()
        if self.process.busy:
            return
        if not (self.form.folder.text().strip() and os.path.isdir(request.path.parent)):  # noqa: PTH112 (never raises)
            self._notices.fail(BadInputError(f"There is no folder “{request.path.parent}”. Choose one that exists."))
        elif os.path.lexists(request.path):
            self._notices.offer(f"{request.path.name} already exists.", "Replace", lambda: self._start(request))
            self.banner.dismiss.setFocus()  # so that a second Enter destroys nothing
        else:
            self._start(request)

    def copy(self) -> None:
        request = self.form.export()
        data = QMimeData()
        try:
            if request.suffix == ".csv":
                data.setText(table_of(request.subject).decode("utf-8-sig"))
            else:
                data.setImageData(image_of(request))
            if request.suffix == ".svg":
                data.setData("image/svg+xml", render(request))
        except DraftscopeError as error:
            self._notices.fail(error)
            return
        QGuiApplication.clipboard().setMimeData(data)
        self.status.setText("Copied to the clipboard.")

    def reject(self) -> None:
        """Closes the dialog, once any export under way has been stopped."""
        self._closing = True
        if self.process.busy:
            self._stop_or_close()
        else:
            super().reject()

    def _stop_or_close(self) -> None:
        if self.process.busy:
            self.status.setText("Stopping…")
            self.process.stop()
        else:
            self.reject()

    def _changed(self) -> None:
        notes = _LESSON_NOTES if isinstance(self.form.offer.subject, LessonSubject) else _NOTES
        whole = self.form.suffix == ".zip" and self.form.whole_runs.isChecked()
        self.note.setText(_WHOLE_RUNS_NOTE if whole else notes.get(self.form.suffix, ""))
        self._notices.dismiss()
        self._set_busy(False, "")
        self._preview_timer.start()

    def _show_preview(self) -> None:
        try:
            self.preview.show_image(preview_of(self.form.export()))
        except DraftscopeError as error:
            self.preview.show_image(QImage())
            self._notices.fail(error)
        self.preview.setAccessibleDescription(f"{self.form.offer.label}. {self.form.offer.subject.title}.")

    def _set_busy(self, busy: bool, status: str) -> None:
        self.form.setEnabled(not busy)
        self.export_button.setEnabled(not busy)
        self.copy_button.setEnabled(not busy and self.form.suffix in _COPIED)
        self.close_button.setText("Stop" if busy else "Close")
        self.close_button.setAccessibleName(self.close_button.text())
        self.bar.setVisible(busy)
        self.status.setText(status)

    def _start(self, request: Export) -> None:
        self._notices.dismiss()
        self.close_button.setFocus()
        self.bar.setRange(0, 0)
        self._set_busy(True, "Exporting…")
        self.process.start(request)

    def _show_progress(self, progress: Progress) -> None:
        self.bar.setRange(0, 0 if progress.fraction is None else 1000)
        self.bar.setValue(round(1000 * (progress.fraction or 0)))
        self.status.setText(progress.message)

    def _ended(self, status: str) -> None:
        self._set_busy(False, status)
        self.export_button.setFocus()
        if self._closing:
            self.reject()

    def _failed(self, message: str) -> None:
        self._notices.fail(DraftscopeError(message))
        self._ended("")

    def _done(self, path: Path) -> None:
        self.exported.emit(path)
        self.accept()
