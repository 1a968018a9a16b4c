"""Every command of the window, with its key."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QMenu

from app.lessons.lesson import View, load_lesson, tour_paths
from app.library.recordings import TITLES
from app.library.unsaved import earlier_runs
from app.trace.cursor import Frame
from widgets.controls.basic import literal
from widgets.panels.stage import DETAILS
from widgets.shell.filing import PICTURES
from widgets.shell.teaching import own_lesson_titles

if TYPE_CHECKING:
    from widgets.shell.window import MainWindow

MOVES: dict[str, tuple[str, Callable[[Frame], int]]] = {
    "Start": ("Home", lambda frame: 0),
    "Previous round": ("Shift+Left", Frame.previous_round),
    "Back a phase": ("Left", lambda frame: frame.step - 1),
    "Forward a phase": ("Right", lambda frame: frame.step + (frame.revealed is None)),
    "Next round": ("Shift+Right", Frame.next_round),
    "End": ("End", lambda frame: frame.trace.steps - 1),
    "Previous rejection": ("P", Frame.previous_rejection),
    "Next rejection": ("N", Frame.next_rejection),
}
_EXPORTS: dict[str, tuple[str | None, tuple[str, ...]]] = {
    "Picture of the text and round": (None, PICTURES),
    "Picture of the text": ("text", PICTURES),
    "Picture of the round": ("round", PICTURES),
    "Acceptance chart": ("acceptance", PICTURES),
    "Throughput chart": ("throughput", PICTURES),
    "Hit rate by depth": ("depth", PICTURES),
    "Timeline": ("timeline", PICTURES),
    "Pipeline": ("pipeline", PICTURES),
    "The lab's chart": ("lab", PICTURES),
    "GIF of the run up to here": (None, (".gif",)),
    "The race": ("race", (".gif", *PICTURES)),
    "Replay as a web page": (None, (".html",)),
    "Table of tokens": (None, (".csv",)),
}
_PRESENTABLE: dict[View, str] = {
    "text": "Text",
    "round": "Round",
    "numbers": "Numbers",
    "inspector": "Inspector",
    **DETAILS,
}


class Menus:
    def __init__(self, window: "MainWindow") -> None:
        self._window = window
        self.actions: dict[str, QAction] = {}
        bar = window.menuBar()
        self._file(bar.addMenu("&File"))
        self._run(bar.addMenu("&Run"))
        self._go(bar.addMenu("&Go"))
        self._view(bar.addMenu("&View"))
        self.lessons = bar.addMenu("&Lessons")
        self._lessons(self.lessons)

    def _add(self, menu: QMenu, text: str, slot: Callable[[], object], *keys: str) -> QAction:
        action = menu.addAction(literal(text))
        action.triggered.connect(lambda: slot())
        if keys:
            action.setShortcuts([QKeySequence(key) for key in keys])
            self._window.addAction(action)  # so that keys work while the menu bar is hidden
            self.actions[text] = action
        return action

    def _choices(self, menu: QMenu, choices: Mapping[Any, str], current: Any, slot: Callable[[Any], None]) -> None:
        group = QActionGroup(menu)
        for value, text in choices.items():
            action = group.addAction(self._add(menu, text, partial(slot, value)))
            action.setCheckable(True)
            action.setChecked(value == current)

    def _refilled(self, menu: QMenu, entries: Callable[[], list[tuple[str, Callable[[], object]]]]) -> None:
        def fill() -> None:
            menu.clear()
            for text, slot in entries():
                self._add(menu, text, slot)
            if menu.isEmpty():
                menu.addAction("None yet").setEnabled(False)

        menu.aboutToShow.connect(fill)

    def _file(self, menu: QMenu) -> None:
        window, filing = self._window, self._window.filing
        self._add(menu, "Open…", filing.ask_to_open, "Ctrl+O")
        self._refilled(
            menu.addMenu("Open recent"),
            lambda: [(name, partial(filing.open, Path(name))) for name in window.preferences.recent],
        )
        self._refilled(
            menu.addMenu("Recordings"),
            lambda: [(title, partial(filing.open_recording, name)) for name, title in TITLES.items()],
        )
        self._refilled(
            menu.addMenu("Earlier runs"), lambda: [(path.stem, partial(filing.open, path)) for path in earlier_runs()]
        )
        self._add(menu, "Save…", filing.ask_to_save, "Ctrl+S")
        exports = [(f"{text}…", partial(filing.ask_to_export, *choice)) for text, choice in _EXPORTS.items()]
        self._refilled(menu.addMenu("Export"), lambda: list(exports))
        menu.addSeparator()
        self._add(menu, "Copy the selected tokens", window.copy_selection, "Ctrl+C")
        self._add(menu, "Copy the whole text", window.copy_text, "Ctrl+Shift+C")
        menu.addSeparator()
        self._add(menu, "Close this run", window.close_run, "Ctrl+W")
        self._add(menu, "Quit", window.close, "Ctrl+Q")

    def _run(self, menu: QMenu) -> None:
        window = self._window
        self._add(menu, "Run", window.running.run, "Ctrl+Return", "Ctrl+R")
        self._add(menu, "Stop", window.jobs.stop, "Ctrl+.")
        self._add(menu, "What if…", window.running.ask_what_if, "W")
        self._add(menu, "Race against plain", window.running.race_against_plain, "R")
        self._add(menu, "Compare two runs", window.running.compare, "C")
        self._add(menu, "Lab", window.show_lab, "Ctrl+L")

    def _go(self, menu: QMenu) -> None:
        window, playback = self._window, self._window.playback
        self._add(menu, "Play or pause", window.toggle_playing, "Space")
        for text, (key, move) in MOVES.items():
            self._add(menu, text, partial(playback.move, move), key)
        self._add(menu, "Catch up with a live run", playback.catch_up, "L")
        menu.addSeparator()
        self._add(menu, "Select the next token", partial(playback.select_neighbour, 1), "Down")
        self._add(menu, "Select the previous token", partial(playback.select_neighbour, -1), "Up")
        self._add(menu, "Scroll the text up", partial(window.stage.text.scroll_lines, 3), "Shift+Up")
        self._add(menu, "Scroll the text down", partial(window.stage.text.scroll_lines, -3), "Shift+Down")
        self._add(menu, "Faster", lambda: playback.set_pace(playback.pace + 1), "]")
        self._add(menu, "Slower", lambda: playback.set_pace(playback.pace - 1), "[")

    def _view(self, menu: QMenu) -> None:
        window, playback, stage = self._window, self._window.playback, self._window.stage
        colourings = {
            "fate": "Fate",
            "probability": "The target's probability",
            "entropy": "The target's entropy",
            "round": "Round",
        }
        self._choices(
            menu.addMenu("Colour the text by"), colourings, "fate", lambda value: playback.set_options(colouring=value)
        )
        self._add(
            menu, "Attention mask", lambda: playback.set_options(show_mask=not playback.scene.show_mask), "M"
        ).setCheckable(True)
        self._add(
            menu, "Chat template", lambda: playback.set_options(show_template=not playback.scene.show_template), "T"
        ).setCheckable(True)
        menu.addSeparator()
        self._add(menu, "Inspector or runs", lambda: stage.side.setCurrentIndex(1 - stage.side.currentIndex()), "I")
        for index, title in enumerate(DETAILS.values()):
            self._add(menu, title, partial(stage.details.setCurrentIndex, index), str(index + 1))
        menu.addSeparator()
        themes = {"system": "Follow the system", "light": "Light", "dark": "Dark"}
        self._choices(menu.addMenu("Theme"), themes, window.preferences.theme, window.choose_theme)
        self._add(menu, "Larger", partial(window.zoom, 0.1), "Ctrl++", "Ctrl+=")
        self._add(menu, "Smaller", partial(window.zoom, -0.1), "Ctrl+-")

    def _lessons(self, menu: QMenu) -> None:
        teaching = self._window.teaching
        self._add(menu, "Take the tour", teaching.start_tour, "F1")
        self._refilled(
            menu.addMenu("Go to a lesson"),
            lambda: [
                (load_lesson(path).title, partial(teaching.start_tour, index))
                for index, path in enumerate(tour_paths())
            ],
        )
        self._refilled(
            menu.addMenu("My lessons"),
            lambda: [(title, partial(teaching.open_lesson, path)) for path, title in own_lesson_titles().items()],
        )
        self._add(menu, "Open a lesson…", teaching.ask_to_open)
        self._add(menu, "Add this view as a step…", teaching.ask_to_add_step, "Ctrl+D")
        menu.addSeparator()
        self._add(menu, "Present", lambda: teaching.set_presenting(not teaching.presenting), "F5")
        chooser = menu.addMenu("Views to present")
        toggles = {view: chooser.addAction(title) for view, title in _PRESENTABLE.items()}
        for view, action in toggles.items():
            action.setCheckable(True)
            action.triggered.connect(lambda shown, view=view: teaching.choose_presented(view, shown))

        def tick_presented() -> None:
            for view, action in toggles.items():
                action.setChecked(view in teaching.presented)

        chooser.aboutToShow.connect(tick_presented)
        self._add(menu, "Next step", partial(teaching.turn, 1), "PgDown")
        self._add(menu, "Previous step", partial(teaching.turn, -1), "PgUp")
        self._add(menu, "Leave", teaching.escape, "Esc")
