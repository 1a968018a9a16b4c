"""The cursor that every view follows, and its motion. It never touches the decoder, and reads no clock."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from psygnal import Signal

from draftscope.app.analysis.pacing import lines_seconds, motion_seconds, real_seconds, rest_seconds
from draftscope.app.analysis.scene import Scene, Values
from draftscope.app.analysis.things import Thing
from draftscope.app.drafters.remembered import Memory
from draftscope.app.trace.cursor import LINES, Frame, step_of
from draftscope.app.trace.rounds import Phase, TokenRef
from draftscope.app.trace.trace import Trace

PACES = {"slow": 0.5, "reading": 1.0, "brisk": 2.0, "fast": 4.0, "real time": 1.0}
REAL_TIME = len(PACES) - 1

_ROUND = len(Phase)
_OPENING_REST_S = 0.5
_SAMPLE_S = 0.5  # nobody reads faster, and while one of its cores draws, the whole decoder waits


class Playback:
    """The scene on show, and the cursor that moves through it."""

    changed = Signal()  # what the views show
    state_changed = Signal()  # the cursor, playing or the pace
    grown = Signal()  # the trace, beyond the cursor

    def __init__(self, trace: Trace) -> None:
        self.scene = Scene(Frame(trace, 0))
        self.cursor = 0  # the step that is shown, or being moved to
        self._stop = 1.0  # the share of that step at which it rests; less than 1 after one of its guesses
        self.playing = False
        self.pace = 1
        self.animated = True
        self.shows_lines = False  # the code is on show, so playing takes its time over the lines of a user's rule
        self._position = 0.0  # step 7 at rest is 7.0, and halfway into it 6.5
        self._rest = 0.0
        self._sampled_step = 0  # what still views show in real time
        self._sampled_s = 0.0  # for how long they have shown it
        self._still = (self.scene, False, self.scene)  # a dozen widgets ask for it at every frame

    @property
    def trace(self) -> Trace:
        return self.scene.frame.trace

    @property
    def frame(self) -> Frame:
        """The frame at the cursor, once any motion is over."""
        return Frame(self.trace, self.cursor, self._stop)

    @property
    def _goal(self) -> float:
        return self.cursor - 1 + self._stop

    @property
    def moving(self) -> bool:
        return self._position != self._goal

    @property
    def in_real_time(self) -> bool:
        return self.playing and self.pace == REAL_TIME

    @property
    def still_scene(self) -> Scene:
        """The scene for what doesn't move. It changes as a step's motion lands, and in real time with whole rounds."""
        scene = self.scene
        frame = self.scene.frame
        if self._still[0] is not scene or self._still[1] != self.in_real_time:
            hurried = self.in_real_time and frame.round and not frame.at_end
            step = min(frame.step, self._sampled_step) if hurried else frame.step - (frame.landed < frame.beats)
            self._still = (scene, self.in_real_time, scene.at(Frame(frame.trace, step)))
        return self._still[2]

    def set_options(self, **options: Any) -> None:
        self.scene = replace(self.scene, **options)
        self.changed.emit()
        self.state_changed.emit()

    def set_values(self, values: Values) -> None:
        self.set_options(values={**self.scene.values, **values})

    def point_at(self, thing: Thing | None) -> None:
        if thing is not self.scene.pointed:
            self.scene = replace(self.scene, pointed=thing)
            self.changed.emit()

    def _show(self) -> None:
        step = math.ceil(self._position)
        frame = Frame(self.trace, step, self._position - step + 1)
        if not (self.animated or frame.runs_lines):
            frame = Frame(self.trace, step)
        if not self.moving:
            frame = self.frame
        selection = self.scene.selection
        if selection and not self.frame.shows(selection):
            selection = None
        hurried = self.in_real_time and self.trace.end is None
        if (frame, selection, hurried) != (self.scene.frame, self.scene.selection, self.scene.hurried):
            self.scene = replace(self.scene, frame=frame, selection=selection, hurried=hurried)
            self.changed.emit()

    def show(self, scene: Scene, play: bool = False, arrive: bool = False) -> None:
        """Shows a scene. With `arrive`, the scene's step is moved into from the one before."""
        self.scene = scene
        self.cursor = scene.frame.step
        self._stop = scene.frame.fraction
        self.playing = play
        self._position = max(0, self.cursor - 1) if arrive and self.animated else self._goal
        self._rest = _OPENING_REST_S
        self._sampled_step = self.cursor
        self._show()
        self.changed.emit()
        self.state_changed.emit()

    def open(
        self,
        trace: Trace,
        step: int = 0,
        play: bool = False,
        earlier_turns: tuple[Trace, ...] = (),
        memory: Memory = (),
    ) -> None:
        values = self.scene.values if trace is self.trace else {}
        frame = Frame(trace, Frame(trace, 0).to_step(step))
        scene = replace(self.scene, frame=frame, selection=None, values=values)
        self.show(replace(scene, earlier_turns=earlier_turns, memory=memory), play)

    def destination(self, where: Callable[[Frame], int | Frame]) -> Frame:
        place = where(self.frame)
        return place if isinstance(place, Frame) else Frame(self.trace, self.frame.to_step(place))

    def move(self, where: Callable[[Frame], int | Frame], jump: bool = False) -> None:
        """Moves the cursor. Within a round's distance it moves there, forwards or in reverse. Further away it jumps."""
        goal = self.destination(where)
        self.cursor = goal.step
        self._stop = goal.fraction
        self.playing = False
        if jump or not self.animated or abs(self._goal - self._position) > _ROUND + 1:
            self._position = self._goal
        self._show()
        self.state_changed.emit()

    def select(self, ref: TokenRef) -> None:
        """Goes to the token's round, unless the cursor is in it already."""
        stays = ref.kind == "prompt" or (ref.round == self.frame.round_index and self.frame.shows(ref))
        self.move(lambda frame: frame if stays else frame.to_round(ref.round), jump=True)
        self.set_options(selection=ref if self.frame.shows(ref) else None)

    def select_neighbour(self, offset: int) -> None:
        frame = self.frame
        count = len(frame.round.guesses) + 1 if frame.round else 1
        guesses = [TokenRef(frame.round_index, "guess", slot) for slot in range(count - 1)]
        outputs = [TokenRef(frame.round_index, "output", row) for row in range(count)]
        if refs := [ref for ref in (*guesses, *outputs) if frame.shows(ref)]:
            here = refs.index(self.scene.selection) + offset if self.scene.selection in refs else min(0, offset)
            self.select(refs[here % len(refs)])

    def toggle(self) -> None:
        if not self.playing and self.frame.at_end:
            self.move(lambda frame: 0, jump=True)
        self.set_playing(not self.playing)

    def set_playing(self, playing: bool) -> None:
        shown = self.scene.frame
        if playing:
            self._stop = 1.0
        elif self.playing and shown.runs_lines:
            self._stop = shown.at_line(max(1, len(shown.shown_steps))).fraction
        self.playing = playing
        self._rest = 0.0
        self._sampled_step = self.cursor
        self._show()
        self.state_changed.emit()

    def set_pace(self, pace: int) -> None:
        self.pace = max(0, min(pace, REAL_TIME))
        self._sampled_step = self.cursor
        self.state_changed.emit()

    def catch_up(self) -> None:
        self.pace = REAL_TIME
        self.move(lambda frame: self._playable_end(), jump=True)
        self.set_playing(True)

    def notice_growth(self) -> None:
        """Catches up with a trace that has grown, or that was stopped and has lost its unfinished round."""
        if self.cursor >= self.trace.steps or self.frame.at_end:
            self.cursor = self.trace.steps - 1
            self._stop = 1.0
        self._position = min(self._position, self.trace.steps - 1)
        self._show()
        self.grown.emit()

    def _playable_end(self) -> int:
        """The last step that can be played.

        A live round is played once it is whole, so that its picture is laid out only once.
        """
        trace = self.trace
        return trace.steps - 1 if trace.end or not trace.rounds else step_of(trace.whole_rounds, Phase.DRAFT) - 1

    @property
    def idle_seconds(self) -> float | None:
        """How long nothing will change by itself; None if nothing will."""
        if self.moving:
            return 0.0
        return self._rest if self.playing and (self.cursor < self._playable_end() or self.frame.at_end) else None

    def _step_seconds(self, step: int) -> float:
        frame = Frame(self.trace, step)
        if self.in_real_time:
            return real_seconds(frame)
        speed = list(PACES.values())[self.pace] if self.playing else 1.0
        return motion_seconds(frame) / speed / max(1.0, abs(self._goal - self._position))  # held keys don't queue

    def _travel(self, seconds: float) -> float:
        """Moves towards the cursor as far as the next whole step at most, and gives the time that is left over."""
        forward = self._goal > self._position
        step = math.floor(self._position) + 1 if forward else math.ceil(self._position)
        goal = min(step, self._goal) if forward else max(step - 1, self._goal)
        duration = self._step_seconds(step)
        plays_lines = self.shows_lines and self.playing and not self.in_real_time and self._position < step - 1 + LINES
        if plays_lines and (lines := lines_seconds(Frame(self.trace, step))):
            goal = step - 1 + LINES
            duration = lines / LINES / list(PACES.values())[self.pace]
        needed = abs(goal - self._position) * duration
        if needed > seconds:
            self._position += seconds / duration * (1 if forward else -1)
            return 0.0
        self._position = goal
        return seconds - needed

    def _play_on(self) -> bool:
        end = self._playable_end()
        if self.cursor >= end:
            self.playing = not self.frame.at_end
            return False
        if self.in_real_time and self.trace.end is None and end - self.cursor > 2 * _ROUND:
            self._position = self.cursor = end - _ROUND  # the stage follows the decoder, without queueing
        self.cursor += 1
        speed = list(PACES.values())[self.pace]
        self._rest = 0.0 if self.in_real_time else rest_seconds(self.frame) / speed
        return True

    @property
    def _state(self) -> tuple[int, bool]:
        """What observers are told of. In real time, steps go by too fast to be worth announcing one by one."""
        return self._sampled_step if self.in_real_time else self.cursor, self.playing

    def advance(self, seconds: float) -> None:
        before = self._state
        self._sampled_s += seconds
        while seconds > 0:
            if self.moving:
                seconds = self._travel(seconds)
            elif self.playing and self._rest > 0:
                seconds, self._rest = seconds - self._rest, max(0.0, self._rest - seconds)
            elif not (self.playing and self._play_on()):
                break
        whole = step_of(Frame(self.trace, math.floor(self._position)).whole_rounds, Phase.DRAFT) - 1
        if whole > self._sampled_step and self._sampled_s >= _SAMPLE_S:
            self._sampled_step = whole
            self._sampled_s = 0.0
        self._show()
        if self._state != before:
            self.state_changed.emit()
