"""The cursor that every view follows, and the clock that moves it. It never touches the decoder."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from PySide6.QtCore import QObject, QTimer, Signal

from app.analysis.scene import Scene
from app.trace.cursor import Frame
from app.trace.rounds import Phase, TokenRef
from app.trace.trace import Trace
from widgets.drawing.theme import Theme

PACES = {"slow": 0.5, "reading": 1.0, "brisk": 2.0, "fast": 4.0, "real time": None}
REAL_TIME = len(PACES) - 1

_READING_SECONDS = {Phase.DRAFT: 0.55, Phase.VERIFY: 0.9, Phase.JUDGE: 1.7, Phase.COMMIT: 0.6}
_GUESS_SECONDS = 0.15
_REFRESH_SECONDS = 0.2  # in real time
_LIVE_REFRESH_SECONDS = 0.6  # while one of its cores draws, the whole decoder waits


class Playback(QObject):
    changed = Signal()  # what the views show
    grown = Signal()  # the trace, beyond the cursor
    state_changed = Signal()  # playing, the pace or the theme

    def __init__(self, trace: Trace, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.scene = Scene(Frame(trace, 0))
        self.theme = Theme()
        self.playing = False
        self.pace = 1
        self._due = 0.0  # when the next step is to be shown, in real time
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self._advance)

    @property
    def frame(self) -> Frame:
        return self.scene.frame

    @property
    def trace(self) -> Trace:
        return self.scene.frame.trace

    def set_theme(self, theme: Theme) -> None:
        self.theme = theme
        self.state_changed.emit()
        self.changed.emit()

    def set_options(self, **options: Any) -> None:
        self.scene = replace(self.scene, **options)
        self.changed.emit()

    def _show(self, frame: Frame, selection: TokenRef | None) -> None:
        self.set_options(frame=frame, selection=selection if selection and frame.shows(selection) else None)

    def open(self, trace: Trace, step: int = 0, play: bool = False, selection: TokenRef | None = None) -> None:
        self.playing = play  # first, because views put off drawing while it is set
        self._show(Frame(trace, step), selection)
        self.set_playing(play)

    def move(self, where: Callable[[Frame], int]) -> None:
        self.set_playing(False)
        self._show(Frame(self.trace, self.frame.to_step(where(self.frame))), self.scene.selection)

    def select(self, ref: TokenRef) -> None:
        """Goes to the token's round, unless the cursor is in it already."""
        self.set_playing(False)
        stays = ref.kind == "prompt" or (ref.round == self.frame.round_index and self.frame.shows(ref))
        self._show(self.frame if stays else Frame(self.trace, self.frame.to_round(ref.round)), ref)

    def select_neighbour(self, offset: int) -> None:
        frame = self.frame
        count = len(frame.round.guesses) + 1 if frame.round else 1
        refs = [TokenRef(frame.round_index, "guess", slot) for slot in range(count - 1)]
        refs = [
            ref
            for ref in (*refs, *(TokenRef(frame.round_index, "output", row) for row in range(count)))
            if frame.shows(ref)
        ]
        if refs:
            here = refs.index(self.scene.selection) + offset if self.scene.selection in refs else min(0, offset)
            self.select(refs[here % len(refs)])

    def toggle(self) -> None:
        if not self.playing and self.frame.at_end:
            self._show(Frame(self.trace, 0), None)
        self.set_playing(not self.playing)

    def set_playing(self, playing: bool) -> None:
        self.playing, self._due = playing, time.monotonic()
        self._timer.stop()
        if playing:
            self._timer.start(round(1000 * self._dwell()) if self.frame.step else 500)
        self.state_changed.emit()

    def set_pace(self, pace: int) -> None:
        self.pace = max(0, min(pace, REAL_TIME))
        self.set_playing(self.playing)

    def catch_up(self) -> None:
        self.pace = REAL_TIME
        self.open(self.trace, self.trace.steps - 1, play=True)

    def notice_growth(self, redraw: bool) -> None:
        if redraw:
            self._show(
                Frame(self.trace, self.frame.to_step(self.frame.step), self.frame.revealed), self.scene.selection
            )
        self.grown.emit()
        if self.playing and not self._timer.isActive():
            self._advance()

    def _dwell(self) -> float:
        frame, speed = self.frame, list(PACES.values())[self.pace]
        if speed is None:
            return _REFRESH_SECONDS if self.trace.end else _LIVE_REFRESH_SECONDS
        if frame.round is None or frame.phase is None:
            return 1.2 / speed
        seconds = _GUESS_SECONDS if frame.revealed is not None else _READING_SECONDS[frame.phase]
        return seconds / speed / (1 if frame.round.guesses else 2.5)

    def _next_in_real_time(self) -> Frame:
        frame, now = self.frame, time.monotonic()
        while frame.step + 1 < self.trace.steps:
            following = Frame(self.trace, frame.step + 1)
            took = 0.0
            if following.round and following.phase is not None and not following.at_end:
                event = following.round[following.phase]
                took = event.seconds if event else 0.0
            # A live run is never ahead of its own clock, so while it goes on there is no reason to wait.
            if self.trace.end and self._due + took > now:
                break
            frame, self._due = following, min(now, self._due + took)
        # Most of the time goes to the pass, so the newest step is nearly always a draft. Show the verdicts first.
        if frame.phase == Phase.DRAFT and frame.step - 1 > self.frame.step and frame.round:
            self._due -= frame.round.drafted.seconds
            return Frame(self.trace, frame.step - 1)
        return frame

    def _next_at_reading_pace(self) -> Frame:
        frame = self.frame
        step, shown = (frame.step, frame.revealed + 1) if frame.revealed is not None else (frame.step + 1, 1)
        whole = Frame(self.trace, step)
        return Frame(self.trace, step, shown) if whole.phase == Phase.DRAFT and shown < whole.shown_guesses else whole

    def _advance(self) -> None:
        if self.frame.at_end:
            self.set_playing(False)
        elif self.frame.revealed is not None or self.frame.step + 1 < self.trace.steps:
            frame = self._next_in_real_time() if self.pace == REAL_TIME else self._next_at_reading_pace()
            self._show(frame, self.scene.selection)
            self._timer.start(round(1000 * self._dwell()))
