"""Same output: the text matched against the plain run's, or what a sampled rule writes in the long run."""

from dataclasses import replace

from PySide6.QtCore import QRectF

from draftscope.app.analysis.matching import can_match, is_matched, match_at, match_caption
from draftscope.app.analysis.overlap import (
    CORRECTION_FROM,
    DRAGGED,
    DRAWS,
    MAX_DRAWS,
    RESIDUAL,
    SKILL,
    TARGET,
    can_simulate,
    draw_count,
    shown_overlap,
)
from draftscope.app.analysis.scene import Scene
from draftscope.app.analysis.view_info import Facts
from draftscope.app.settings.schema import NO_DRAFTER
from draftscope.app.trace.trace import Trace
from draftscope.widgets.drawing.canvas import Canvas, Paint
from draftscope.widgets.views.same_output import sampled, wording
from draftscope.widgets.views.same_output.greedy import MatchPainter
from draftscope.widgets.views.view import KERNELS_OFFER, Button, Selector, Slider, View


def _is_matched(scene: Scene) -> bool:
    return is_matched(scene.frame.trace)


def _has_parted(scene: Scene) -> bool:
    return _is_matched(scene) and match_at(scene.frame).split is not None


def _suits(trace: Trace) -> bool:
    if is_matched(trace):
        return can_match(trace)
    return can_simulate(trace) and trace.header.settings.drafter != NO_DRAFTER


def _new_painter() -> Paint:
    greedy = MatchPainter()

    def paint(canvas: Canvas, rect: QRectF, scene: Scene) -> None:
        (greedy.paint if _is_matched(scene) else sampled.paint_odds)(canvas, rect, scene)

    return paint


def _has_odds(scene: Scene) -> bool:
    return not _is_matched(scene) and shown_overlap(scene) is not None


def _offers_wrong_rule(scene: Scene) -> bool:
    overlap = None if _is_matched(scene) else shown_overlap(scene)
    return overlap is not None and overlap.offers_wrong_rule


def _skill_in_words(skill: float) -> str:
    if abs(skill) < 0.01:
        return "as it is"
    return f"{abs(skill):.0%} {'better' if skill > 0 else 'worse'}" if skill < 0.99 else "perfect"


VIEWS = [
    View(
        name="same-output",
        title="Same output",
        help="Why guessing needn't change what the target writes, even when it samples.",
        order=50,
        suits=_suits,
        facts=Facts(wording.FACT_HELP, lambda scene: {} if _is_matched(scene) else wording.odds_facts(scene)),
        new_painter=_new_painter,
        caption=lambda scene: match_caption(scene.frame) if _is_matched(scene) else wording.odds_caption(scene),
        describe=lambda scene: match_caption(scene.frame) if _is_matched(scene) else wording.describe_odds(scene),
        moves=True,
        controls=(
            Button(
                name=DRAWS,
                label="Draw 1,000",
                help=f"Guesses, judges and corrects this one token 1,000 more times, up to {MAX_DRAWS:,}.",
                press=lambda scene: {DRAWS: draw_count(scene)},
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
            Selector(
                name=CORRECTION_FROM,
                label="Corrections",
                help="Where the simulated tries draw a correction from. Runs always use the residual: p is wrong.",
                options={RESIDUAL: "Residual", TARGET: "From p (wrong)"},
                shown=_offers_wrong_rule,
            ),
            Button(
                name="odds-reset",
                label="Reset",
                help="Empties the histogram, and brings back the drafter's recorded odds and the right rule.",
                press=lambda scene: {DRAWS: 0, SKILL: 0, DRAGGED: "", CORRECTION_FROM: ""},
                shown=_has_odds,
            ),
            replace(KERNELS_OFFER, shown=lambda scene: KERNELS_OFFER.shown(scene) and _has_parted(scene)),
        ),
    )
]
