"""The end of the text, along the top. It moves left to make room for the tokens that a round adds."""

from PySide6.QtCore import QPointF, QRectF

from draftscope.app.analysis.lanes import kept_lanes
from draftscope.app.analysis.recent_text import TextToken, own_prompt
from draftscope.app.trace.rounds import Fate, Phase, TokenRef
from draftscope.widgets.drawing.canvas import CENTRE, Canvas
from draftscope.widgets.drawing.lanes import first_fitting
from draftscope.widgets.drawing.motion import during, ease, mix
from draftscope.widgets.views.machine.layout import MachineLayout

_STEPS = {Phase.DRAFT: "guess", Phase.VERIFY: "one pass", Phase.JUDGE: "judge", Phase.COMMIT: "keep"}


def text_size(plan: MachineLayout) -> float:
    return mix(1.1, 1.35, plan.roomy)


def _width(canvas: Canvas, token: TextToken, size: float) -> float:
    return canvas.width(token.text, size, mono=True) + (0 if token.fate is Fate.PROMPT else 0.2 * canvas.unit)


def _paint_token(canvas: Canvas, rect: QRectF, token: TextToken, size: float) -> None:
    if token.fate is not Fate.PROMPT:
        canvas.chip_shape(rect, token.fate)
    canvas.text(rect.adjusted(-2, 0, 2, 0), token.text, size, canvas.chip_text_colour(token.fate), CENTRE, mono=True)


def paint_step(canvas: Canvas, plan: MachineLayout) -> None:
    frame = plan.frame
    room = QRectF(plan.right.left(), plan.text.top(), plan.right.width(), plan.text.height())
    if frame.at_end or frame.phase is None:
        options = ["The end" if frame.at_end else "The prompt"]
    elif plan.shape == "none":
        options = [f"Pass {frame.round_index + 2:,}"]  # the first was over the prompt
    else:
        name = f"Round {frame.round_index + 1:,}"
        options = [f"{name}: {_STEPS[frame.phase]}", name]
    size = plan.note_size * 1.08
    canvas.text(room, first_fitting(canvas, options, room.width(), size, True) or options[-1], size, bold=True)


def _paint_settled(
    canvas: Canvas, plan: MachineLayout, row: QRectF, x: float, tokens: list[TextToken], selection: TokenRef | None
) -> None:
    """Draws the settled text leftwards, from the newest token, which ends at `x`."""
    frame = plan.frame
    unit = canvas.unit
    size = text_size(plan)
    left = row.left()
    fade_from = row.left() + 3 * unit
    last_of_prompt = TokenRef(-1, "prompt", own_prompt(frame.trace).stop - 1)
    for token in tokens:
        width = _width(canvas, token, size)
        x -= width + unit if token.ref == last_of_prompt else width
        if x < left:
            break
        cell = QRectF(x, row.top(), width - 1.5, row.height())
        if x < fade_from:
            with canvas.faded(during(x, fade_from - 3.5 * unit, fade_from)):
                _paint_token(canvas, cell, token, size)
        else:
            _paint_token(canvas, cell, token, size)
        canvas.mark(cell, token.ref, selection)


def paint_text_line(canvas: Canvas, plan: MachineLayout, selection: TokenRef | None) -> list[tuple[QRectF, TextToken]]:
    """Gives the places of the tokens that are on their way into the text."""
    frame = plan.frame
    unit = canvas.unit
    size = text_size(plan)
    row = QRectF(plan.text.topLeft(), QPointF(plan.stack.right(), plan.text.bottom()))
    canvas.line(row.bottomLeft(), row.bottomRight(), canvas.colours.line, 0.07)
    row.adjust(0, 0.05 * unit, 0, -0.25 * unit)
    arriving = plan.recent[: len(kept_lanes(frame, plan.lanes)) if plan.moment.committing < 1 else 0]
    landings = []
    x = row.right()
    for token in arriving:
        width = _width(canvas, token, size)
        x -= width
        landings.append((QRectF(x, row.top(), width - 1.5, row.height()), token))
    x = mix(row.right(), x, ease(during(plan.moment.committing, 0, 0.7)))
    settled = plan.recent[len(arriving) :]
    if 0 < plan.moment.committing < 1:
        _paint_settled(canvas, plan, row, x, settled, selection)
    else:
        key = (frame.trace, settled[0].ref if settled else None, x, size, selection)
        canvas.still("text", key, row, lambda canvas: _paint_settled(canvas, plan, row, x, settled, selection))
    return landings[::-1]
