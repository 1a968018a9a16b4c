"""Same output: greedy text matched against the plain run's, or the reason why sampling stays exact."""

from PySide6.QtCore import QRectF

from draftscope.app.analysis.matching import match_caption
from draftscope.app.analysis.overlap import DRAGGED, DRAWS, MAX_DRAWS, SKILL, draw_count
from draftscope.app.analysis.scene import Scene
from draftscope.widgets.drawing.canvas import Canvas, Paint
from draftscope.widgets.views.same_output import sampled
from draftscope.widgets.views.same_output.greedy import MatchPainter
from draftscope.widgets.views.view import Button, Slider, View


def _is_greedy(scene: Scene) -> bool:
    return scene.frame.trace.header.settings.greedy


def _new_painter() -> Paint:
    greedy = MatchPainter()

    def paint(canvas: Canvas, rect: QRectF, scene: Scene) -> None:
        (greedy.paint if _is_greedy(scene) else sampled.paint_odds)(canvas, rect, scene)

    return paint


def _has_odds(scene: Scene) -> bool:
    return not _is_greedy(scene) and sampled.shown_overlap(scene) is not None


def _skill_in_words(skill: float) -> str:
    if abs(skill) < 0.01:
        return "as it is"
    return f"{abs(skill):.0%} {'better' if skill > 0 else 'worse'}" if skill < 0.99 else "perfect"


VIEWS = [
    View(
        name="same-output",
        title="Same output",
        help="Why guessing never changes what the target writes, even when it samples.",
        order=50,
        new_painter=_new_painter,
        caption=lambda scene: match_caption(scene.frame) if _is_greedy(scene) else sampled.odds_caption(scene),
        describe=lambda scene: match_caption(scene.frame) if _is_greedy(scene) else sampled.describe_odds(scene),
        moves=True,
        controls=(
            Button(
                name=DRAWS,
                label="Draw 1,000",
                help=f"Guesses, judges and corrects this one token 1,000 more times, up to {MAX_DRAWS:,}.",
                count_up=1000,
                shown=lambda scene: _has_odds(scene) and draw_count(scene) < MAX_DRAWS,
            ),
            Slider(
                name=SKILL,
                label="Drafter's odds",
                help="Moves the drafter's odds towards the target's, or towards the token that the target likes least.",
                low=-1,
                high=1,
                step=0.05,
                start=lambda scene: 0,
                wording=_skill_in_words,
                shown=_has_odds,
            ),
            Button(
                name="odds-reset",
                label="Reset",
                help="Empties the histogram, and brings back the drafter's recorded odds.",
                press=lambda scene: {DRAWS: 0, SKILL: 0, DRAGGED: ""},
                shown=_has_odds,
            ),
        ),
    )
]
