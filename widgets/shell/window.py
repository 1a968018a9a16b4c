"""The main window: lays the parts out, and holds what they share."""

from functools import cached_property
from pathlib import Path
from typing import Literal

from PySide6.QtCore import QSize, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QGuiApplication, QIcon, QResizeEvent
from PySide6.QtWidgets import QApplication, QMainWindow, QStackedWidget, QWidget

from app.analysis.explanation import explain
from app.analysis.race import run_title
from app.library.recordings import OPENING, recording_path
from app.settings.preferences import load_preferences, save_preferences
from app.storage.paths import RESOURCES
from app.trace.file import load_trace
from app.trace.trace import Trace
from widgets.controls.basic import Banner, Card, KeyKeeper, column, holder, row
from widgets.controls.view_widget import Scrubber
from widgets.drawing.theme import Theme, palette_for, qt_palette, style_sheet, unit_for
from widgets.panels.lab.page import LabPage
from widgets.panels.lesson_bar import LessonBar
from widgets.panels.race_page import RacePage
from widgets.panels.setup import SetupPanel
from widgets.panels.stage import Stage
from widgets.shell.filing import Filing
from widgets.shell.jobs import Jobs
from widgets.shell.menus import Menus
from widgets.shell.playback import Playback
from widgets.shell.running import Running
from widgets.shell.teaching import Teaching
from widgets.shell.transport import Transport

_PRESENTATION_ZOOM = 1.35
_FIRST_SIZE = QSize(1440, 810)
_ZOOM_RANGE = (0.7, 1.6)


class MainWindow(QMainWindow):
    def __init__(self) -> None:
        super().__init__()
        self.setWindowTitle("Draftscope")
        self.setWindowIcon(QIcon(str(RESOURCES / "icon.svg")))
        self.setAcceptDrops(True)
        self.setMinimumSize(800, 500)
        self.preferences = load_preferences()
        self.playback = Playback(load_trace(recording_path(OPENING)), self)
        self.jobs = Jobs(self)
        self.banner, self.lesson_bar = Banner(), LessonBar()
        self.setup = SetupPanel(self.preferences.settings)
        self.stage, self.race = Stage(self.playback), RacePage(self.playback)
        self.scrubber = Scrubber(self.playback)
        self.scrubber_card = Card(column(self.scrubber, margin=2))
        self.pages = QStackedWidget()
        self.pages.addWidget(self.stage)
        self.pages.addWidget(self.race)

        self.filing, self.running, self.teaching = Filing(self), Running(self), Teaching(self)
        self.menus = Menus(self)
        self.transport = Transport(
            self.playback, self.menus.actions, self.menus.lessons, lambda: self.show_page(self.stage)
        )
        middle = holder(row(self.setup, self.pages, grow=self.pages))
        self.setCentralWidget(
            holder(
                column(self.transport, self.banner, self.lesson_bar, middle, self.scrubber_card, grow=middle, margin=6)
            )
        )

        self._resized = QTimer(self, singleShot=True, interval=100)
        self._resized.timeout.connect(self.apply_theme)
        QGuiApplication.styleHints().colorSchemeChanged.connect(self.apply_theme)
        self.jobs.failed.connect(self.complain)
        self.jobs.busy_changed.connect(self._name_the_run)
        self.playback.state_changed.connect(self._name_the_run)
        self.lesson_bar.failed.connect(self.complain)
        self.stage.runs.chosen.connect(lambda trace: self.show_run(trace, trace.steps - 1))
        self.stage.runs.recording_chosen.connect(self.filing.open_recording)
        self._keys = KeyKeeper(self)
        self._keys.watch(self)
        self._restore()
        self.apply_theme()
        self.show_run(self.playback.trace, 1, play=True)

    @cached_property
    def lab(self) -> LabPage:
        """Built on first use, so that the window opens sooner."""
        page = LabPage(self.playback, self.jobs, self.setup.settings)
        page.table.opened.connect(lambda trace: self.show_run(trace, trace.steps - 1))
        self.pages.addWidget(page)
        self._keys.watch(page)
        return page

    def _restore(self) -> None:
        layout = self.preferences.layout
        if not self.restoreGeometry(layout.get("window", b"")):
            self.resize(self.screen().availableSize().boundedTo(_FIRST_SIZE))
        for name, splitter in self.stage.splitters.items():
            splitter.restoreState(layout.get(name, b""))
        self.setup.baseline.setChecked(self.preferences.baseline)
        self.playback.set_pace(self.preferences.pace)

    def greet(self) -> None:
        if not self.filing.offer_recovery() and not self.preferences.tour_offered:
            self.preferences.tour_offered = True
            message = "New to speculative decoding? The tour takes ten minutes, and needs no download."
            self.banner.offer(message, "Take the tour", self.teaching.start_tour)

    def complain(self, message: str) -> None:
        self.banner.tell(message, error=True)

    def show_page(self, page: QWidget) -> None:
        self.pages.setCurrentWidget(page)
        self.transport.show_page("stage" if page is self.stage else "race" if page is self.race else "lab")
        if page is not self.stage:
            self.playback.set_playing(False)
        self.teaching.arrange()

    def show_lab(self) -> None:
        self.lesson_bar.finish()
        self.lab.present(None)
        self.show_page(self.lab)

    def show_run(self, trace: Trace, step: int, play: bool = False) -> None:
        self.lesson_bar.finish()
        self.stage.runs.add(trace)
        self.show_page(self.stage)
        self.playback.open(trace, step, play)
        self.stage.runs.show_current(trace)
        if not self.stage.runs.list.hasFocus():
            self.stage.text.setFocus()  # away from any field, so that single keys move the cursor

    def close_run(self) -> None:
        runs, trace = self.stage.runs, self.playback.trace
        if trace in runs.runs and len(runs.runs) > 1 and trace is not self.jobs.live:
            runs.remove(trace)
            self.show_run(runs.runs[-1], runs.runs[-1].steps - 1)

    def _name_the_run(self) -> None:
        trace = self.playback.trace
        own = trace.header.run_id in self.running.own
        self.transport.live.setVisible(trace is self.jobs.live)
        self.transport.origin.setText(
            "" if trace is self.jobs.live else f"{'Your run' if own else 'Recording'}: {run_title(trace)}"
        )

    def toggle_playing(self) -> None:
        (self.race if self.pages.currentWidget() is self.race else self.playback).toggle()

    def copy_selection(self) -> None:
        scene = self.playback.scene
        text = self.stage.text.marked_text()
        if not text and scene.selection:
            text = scene.frame.trace.pieces.get(explain(scene.frame, scene.selection).token, b"").decode(
                errors="replace"
            )
        if text:
            QApplication.clipboard().setText(text)

    def copy_text(self) -> None:
        QApplication.clipboard().setText(self.playback.trace.text)

    def choose_theme(self, choice: Literal["system", "light", "dark"]) -> None:
        self.preferences.theme = choice
        self.apply_theme()

    def zoom(self, change: float) -> None:
        self.preferences.zoom = round(self._zoom() + change, 1)
        self.apply_theme()

    def _zoom(self) -> float:
        return max(_ZOOM_RANGE[0], min(_ZOOM_RANGE[1], self.preferences.zoom))

    def apply_theme(self) -> None:
        zoom = _PRESENTATION_ZOOM if self.teaching.presenting else self._zoom()
        theme = Theme(palette_for(self.preferences.theme), unit_for(self.width(), self.height(), zoom))
        if theme != self.playback.theme or not self.styleSheet():
            QApplication.setPalette(qt_palette(theme.colours))
            self.setStyleSheet(style_sheet(theme))
            self.setup.setFixedWidth(round(16.5 * theme.unit))
            self.scrubber_card.setFixedHeight(round(2.5 * theme.unit))
            self.playback.set_theme(theme)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._resized.start()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        for path in (Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()):
            (self.teaching.open_lesson if path.name.endswith("lesson.json") else self.filing.open)(path)

    def closeEvent(self, event: QCloseEvent) -> None:
        self.jobs.stop()
        self.playback.set_playing(False)
        self.lesson_bar.finish()
        if self.teaching.presenting:
            self.teaching.set_presenting(False)
        preferences = self.preferences
        preferences.settings, preferences.baseline = self.setup.settings(), self.setup.baseline.isChecked()
        preferences.pace = self.playback.pace
        states = {name: splitter.saveState() for name, splitter in self.stage.splitters.items()}
        preferences.layout = {
            name: bytes(state.data()) for name, state in (states | {"window": self.saveGeometry()}).items()
        }
        save_preferences(preferences)
        super().closeEvent(event)
