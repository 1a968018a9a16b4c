"""Lessons and presentation mode: which views are on show, and what a clicker's keys do."""

from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QFileDialog

from app.analysis.race import lane_of, plain_lane
from app.analysis.scene import Scene
from app.errors import DraftscopeError
from app.lessons.lesson import (
    Slide,
    View,
    add_step,
    load_lesson,
    own_lesson_paths,
    own_lessons_folder,
    step_showing,
    tour_paths,
)
from app.trace.cursor import Frame
from widgets.panels.dialogs import StepDialog
from widgets.panels.stage import DETAILS, EVERYTHING

if TYPE_CHECKING:
    from widgets.shell.window import MainWindow


def own_lesson_titles() -> dict[Path, str]:
    titles = {}
    for path in own_lesson_paths():
        try:
            titles[path] = load_lesson(path).title
        except DraftscopeError:
            titles[path] = f"{path.parent.name} (damaged)"  # opening it says how
    return titles


class Teaching:
    def __init__(self, window: "MainWindow") -> None:
        self._window = window
        self.presenting = False
        self.presented: set[View] = {"text", "round", "numbers"}
        self._before: Scene | None = None
        window.lesson_bar.slide_shown.connect(self._show_slide)
        window.lesson_bar.closed.connect(self._leave_lesson)

    def start_tour(self, first: int = 0) -> None:
        self._start(tour_paths(), first)

    def open_lesson(self, path: Path) -> None:
        self._start([path], 0)

    def ask_to_open(self) -> None:
        if name := QFileDialog.getOpenFileName(
            self._window, "Open a lesson", str(own_lessons_folder()), "Lessons (*.json)"
        )[0]:
            self.open_lesson(Path(name))

    def _start(self, paths: list[Path], first: int) -> None:
        window = self._window
        with window.filing.reporting():
            lessons = [load_lesson(path) for path in paths]
            window.banner.hide()
            self._before = self._before or window.playback.scene
            window.lesson_bar.start(lessons, first)

    def _show_slide(self, slide: Slide) -> None:
        window, views, trace = self._window, slide.step.views, slide.frame.trace
        window.playback.open(trace, slide.frame.step, selection=slide.step.select)
        if "race" in views:
            other = lane_of(slide.against) if slide.against else plain_lane(trace)
            assert other is not None
            window.show_page(window.race)
            window.race.start([("", lane_of(trace)), ("", other)], 0, 1)
        elif "lab" in views:
            window.lab.present(slide.result)
            window.show_page(window.lab)
        else:
            window.show_page(window.stage)
        self.arrange()

    def _leave_lesson(self) -> None:
        window, before, self._before = self._window, self._before, None
        if before:
            window.playback.open(before.frame.trace, before.frame.to_step(before.frame.step))
        window.show_page(window.stage)
        self.arrange()

    def arrange(self) -> None:
        window, slide = self._window, self._window.lesson_bar.slide
        in_lesson = window.lesson_bar.active
        if slide:
            window.stage.show_views(slide.step.views, slide.step.highlight)
        else:
            window.stage.show_views(self.presented if self.presenting else EVERYTHING)
        window.setup.setVisible(
            not self.presenting and not in_lesson and window.pages.currentWidget() is not window.race
        )
        window.scrubber_card.setVisible(window.pages.currentWidget() is window.stage and not in_lesson)
        window.race.controls.setVisible(not in_lesson)
        window.transport.setVisible(not self.presenting)
        window.menuBar().setVisible(not self.presenting)

    def choose_presented(self, view: View, shown: bool) -> None:
        if shown and view in DETAILS:
            self.presented -= DETAILS.keys()  # they share one panel
        self.presented = (self.presented | {view} if shown else self.presented - {view}) or {"text"}
        self.arrange()

    def set_presenting(self, presenting: bool) -> None:
        self.presenting = presenting
        (self._window.showFullScreen if presenting else self._window.showNormal)()
        self.arrange()
        self._window.apply_theme()

    def turn(self, offset: int) -> None:
        """A clicker turns a lesson's pages, and otherwise steps through the run."""
        if self._window.lesson_bar.active:
            self._window.lesson_bar.turn(offset)
        else:
            self._window.playback.move(lambda frame: frame.step + offset)

    def escape(self) -> None:
        if self.presenting:
            self.set_presenting(False)
        elif self._window.lesson_bar.active:
            self._window.lesson_bar.finish()
        else:
            self._window.playback.set_options(selection=None)
            self._window.show_page(self._window.stage)

    def add_view_as_step(self, title: str, text: str) -> None:
        window, race = self._window, self._window.race.race
        scene, trace, against = window.playback.scene, window.playback.trace, None
        views: tuple[View, ...] = window.stage.visible_views()
        if race and window.pages.currentWidget() is window.race:
            trace, other = (lane.trace for lane in race.lanes)
            views, against, scene = ("race",), None if other is trace else other, Scene(Frame(trace, 0))
        with window.filing.reporting():
            path = add_step(
                title.strip() or "My lesson",
                step_showing(scene.frame, text[:2000], views, scene.selection),
                trace,
                against,
            )
            window.banner.offer(f"The step is added to {path}.", "Play the lesson", lambda: self.open_lesson(path))

    def ask_to_add_step(self) -> None:
        self._window.playback.set_playing(False)
        dialog = StepDialog(self._window, list(own_lesson_titles().values()))
        dialog.accepted.connect(lambda: self.add_view_as_step(dialog.lesson.currentText(), dialog.text.toPlainText()))
        dialog.open()
