"""The machine: the target and its drafter at work on one round."""

from dataclasses import replace

from PySide6.QtCore import QRectF

from draftscope.app.analysis.scene import Scene
from draftscope.app.trace.cursor import Frame, step_of
from draftscope.app.trace.rounds import Phase
from draftscope.widgets.drawing.canvas import Canvas
from draftscope.widgets.drawing.moment import Moment, StepLayouts
from draftscope.widgets.drawing.motion import during
from draftscope.widgets.views.machine.drafter import paint_drafter
from draftscope.widgets.views.machine.layout import MachineLayout, plan_for
from draftscope.widgets.views.machine.moving_tokens import paint_moving_tokens
from draftscope.widgets.views.machine.strip import paint_strip
from draftscope.widgets.views.machine.target import paint_target
from draftscope.widgets.views.machine.text_line import paint_step, paint_text_line
from draftscope.widgets.views.view import View

_HANDOVER = 0.3  # the share of the drafting step in which the round before fades away


class MachinePainter:
    def __init__(self) -> None:
        self._plans: StepLayouts[MachineLayout] = StepLayouts()

    def _plan(self, canvas: Canvas, rect: QRectF, frame: Frame) -> MachineLayout:
        plan = self._plans.get(frame, (rect.getRect(), canvas.unit), lambda: plan_for(canvas, rect, frame))
        return replace(plan, frame=frame, moment=Moment.of(frame))

    def _paint_hurried(self, canvas: Canvas, rect: QRectF, scene: Scene) -> None:
        """Draws a round in real time.

        A round lasts a few frames, too few for fading and sliding, so its text and its times stand still.
        """
        frame = scene.frame
        judged = self._plan(canvas, rect, Frame(frame.trace, step_of(frame.round_index, Phase.JUDGE)))
        plan = replace(judged, moment=Moment.of(frame)._replace(committing=0.0, turns=judged.moment.turns))
        paint_target(canvas, plan)
        paint_drafter(canvas, plan)
        paint_step(canvas, replace(plan, frame=frame))
        paint_text_line(canvas, plan, scene.selection)
        canvas.still("strip", judged.frame, judged.strip, lambda canvas: paint_strip(canvas, judged))
        paint_moving_tokens(canvas, plan, [], scene.selection)

    def __call__(self, canvas: Canvas, rect: QRectF, scene: Scene) -> None:
        frame = scene.frame
        if scene.hurried and frame.round and frame.round_index < frame.trace.whole_rounds:
            self._paint_hurried(canvas, rect, scene)
            return
        plan = self._plan(canvas, rect, frame)
        paint_target(canvas, plan)
        paint_drafter(canvas, plan)
        paint_step(canvas, plan)
        landings = paint_text_line(canvas, plan, scene.selection)
        arrived = during(plan.moment.drafting, 0, _HANDOVER)
        if arrived < 1:
            before = self._plan(canvas, rect, Frame(frame.trace, frame.step - 1))
            clickable = len(canvas.targets)
            with canvas.faded(1 - arrived):
                paint_moving_tokens(canvas, before, [], None)
            del canvas.targets[clickable:]
        with canvas.faded(abs(2 * arrived - 1)):  # Two strips on top of each other couldn't be read.
            paint_strip(canvas, before if arrived < 0.5 else plan)
        paint_moving_tokens(canvas, plan, landings, scene.selection)


VIEWS = [
    View(
        name="machine",
        title="The machine",
        help="The drafter guesses, and all the guesses go through the target's layers in one pass.",
        order=10,
        needs=("guesses",),
        new_painter=MachinePainter,
        moves=True,
    )
]
