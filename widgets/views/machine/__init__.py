"""The machine: the target and its drafter at work on one round."""

from PySide6.QtCore import QRectF

from app.analysis.scene import Scene
from app.trace.cursor import Frame
from app.trace.rounds import Phase
from widgets.drawing.canvas import Canvas
from widgets.drawing.motion import during
from widgets.views.machine.drafter import paint_drafter
from widgets.views.machine.plan import plan_for
from widgets.views.machine.riders import paint_riders
from widgets.views.machine.strip import paint_strip
from widgets.views.machine.target import paint_target
from widgets.views.machine.text_line import paint_text_line
from widgets.views.view import View

_HANDOVER = 0.3  # the share of the drafting step in which the round before fades away


def paint_machine(canvas: Canvas, rect: QRectF, scene: Scene) -> None:
    frame = scene.frame
    plan = plan_for(canvas, rect, frame)
    paint_target(canvas, plan)
    paint_drafter(canvas, plan)
    landings = paint_text_line(canvas, plan, scene.selection)
    arrived = during(frame.fraction, 0, _HANDOVER) if frame.phase == Phase.DRAFT else 1.0
    if arrived < 1:
        before, clickable = plan_for(canvas, rect, Frame(frame.trace, frame.step - 1)), len(canvas.targets)
        with canvas.faded(1 - arrived):
            paint_riders(canvas, before, [], None)
        with canvas.faded(1 - during(arrived, 0, 0.5)):
            paint_strip(canvas, before)
        del canvas.targets[clickable:]
    if arrived > 0.5:
        with canvas.faded(during(arrived, 0.5, 1)):
            paint_strip(canvas, plan)
    paint_riders(canvas, plan, landings, scene.selection)


VIEWS = [
    View(
        name="machine",
        title="The machine",
        help="The drafter guesses, and all the guesses go through the target's layers in one pass.",
        order=10,
        needs=("guesses",),
        new_painter=lambda: paint_machine,
        moves=True,
    )
]
