"""Opening, saving and exporting from the window."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QFileDialog

from app.analysis.labels import counted
from app.errors import DraftscopeError
from app.exports.export import Export, write_export
from app.library import unsaved
from app.library.recordings import recording_path
from app.storage.files import write_atomically
from app.trace.file import CUT_SHORT, SUFFIX, load_trace, save_trace

if TYPE_CHECKING:
    from widgets.shell.window import MainWindow

_TRACES = f"Draftscope traces (*{SUFFIX});;All files (*)"
PICTURES = (".png", ".svg")


class Filing:
    def __init__(self, window: "MainWindow") -> None:
        self._window = window

    @contextmanager
    def reporting(self) -> Iterator[None]:
        QApplication.setOverrideCursor(Qt.CursorShape.WaitCursor)
        try:
            yield
        except DraftscopeError as error:
            self._window.complain(str(error))
        finally:
            QApplication.restoreOverrideCursor()

    def open(self, path: Path) -> None:
        with self.reporting():
            trace = load_trace(path)
            self._window.show_run(trace, min(1, trace.steps - 1))
            self._window.preferences.remember_file(path)
            if trace.cut_short:
                self._window.banner.tell(CUT_SHORT)

    def open_recording(self, name: str) -> None:
        with self.reporting():
            trace = load_trace(recording_path(name))
            same = (run for run in self._window.stage.runs.runs if run.header == trace.header)
            self._window.show_run(next(same, trace), 1, play=True)

    def ask_to_open(self) -> None:
        if name := QFileDialog.getOpenFileName(self._window, "Open a run", self._folder(), _TRACES)[0]:
            self.open(Path(name))

    def _folder(self) -> str:
        recent = self._window.preferences.recent
        return str(Path(recent[0]).parent if recent else Path.home())

    def _ask_where(self, title: str, suffixes: tuple[str, ...], then: Callable[[Path], None]) -> None:
        dialog = QFileDialog(self._window, title, self._folder())
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setNameFilters([f"{suffix[1:].upper()} (*{suffix})" for suffix in suffixes])
        # The dialog adds the suffix itself, so that it also asks before replacing that name.
        dialog.setDefaultSuffix(suffixes[0])
        dialog.filterSelected.connect(lambda chosen: dialog.setDefaultSuffix(chosen.split()[0].lower()))
        dialog.fileSelected.connect(lambda name: then(Path(name)))
        dialog.open()

    def save(self, path: Path) -> None:
        with self.reporting():
            save_trace(self._window.playback.trace, path)
            self._window.preferences.remember_file(path)

    def ask_to_save(self) -> None:
        self._ask_where("Save this run", (SUFFIX,), self.save)

    def export(self, path: Path, view: str | None) -> None:
        from widgets.exports.render import Page, paint_chart, render  # Pillow isn't needed to open the window

        window = self._window
        playback, race = window.playback, window.race.race
        with self.reporting():
            if view == "lab":
                chart = window.lab.visible_chart()
                page = Page((chart.width(), chart.height()), playback.theme)
                draw = page.svg if path.suffix.lower() == ".svg" else page.png
                write_atomically(path, draw(lambda canvas, rect: paint_chart(chart, canvas, rect)))
                return
            trace, against = playback.trace, None
            if view == "race" and race and window.race.isVisible():
                ours, theirs = (lane.trace for lane in race.lanes)
                trace, against = ours, None if theirs is ours else theirs
            write_export(Export(trace, path, view, playback.frame.step, against, playback.theme.colours.dark), render)

    def ask_to_export(self, view: str | None, suffixes: tuple[str, ...]) -> None:
        self._window.playback.set_playing(False)
        self._ask_where("Export", suffixes, lambda path: self.export(path, view))

    def offer_recovery(self) -> bool:
        paths = unsaved.left_behind()

        def recover() -> None:
            for path in paths:
                with self.reporting():
                    trace = load_trace(unsaved.adopt(path))
                    self._window.show_run(trace, trace.steps - 1)

        if paths:
            message = f"Draftscope didn't close properly last time, and left {counted(len(paths), 'unsaved run')}."
            self._window.banner.offer(message, "Recover", recover, lambda: unsaved.discard(paths))
        return bool(paths)
