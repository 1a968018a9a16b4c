"""The bar under the stage: stepping, the scrubber and the pace."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QSizePolicy

from draftscope.app.analysis.scene import Scene
from draftscope.app.session.playback import PACES, Playback
from draftscope.app.session.session import Session
from draftscope.app.trace.cursor import Frame
from draftscope.widgets.controls.actions import ActionSet
from draftscope.widgets.controls.basic import Card, combo, plain_tip, row
from draftscope.widgets.controls.style import Appearance
from draftscope.widgets.panels.stage.view_widget import PADDING, ViewWidget
from draftscope.widgets.views.scrubber import paint_scrubber, round_at

_MOVES = ("start", "previous-round", "back", "play", "forward", "next-round", "end")


def _round_scene(playback: Playback) -> Scene:
    frame = (playback.still_scene if playback.in_real_time else playback.scene).frame
    return Scene(Frame(frame.trace, frame.to_round(frame.round_index)))


class Scrubber(ViewWidget):
    def __init__(self, playback: Playback, appearance: Appearance) -> None:
        super().__init__("Scrubber", paint_scrubber, playback, appearance, _round_scene)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setToolTip(plain_tip("One bar a round, as tall as the tokens it won. Click or drag to go there."))
        policy = self.sizePolicy()
        policy.setRetainSizeWhenHidden(True)
        self.setSizePolicy(policy)
        self._rounds = 0
        playback.grown.connect(self._follow_growth)

    def _follow_growth(self) -> None:
        if self._rounds != self.playback.trace.whole_rounds and not self.playback.in_real_time:
            self._rounds = self.playback.trace.whole_rounds
            self.update()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if event.buttons() & Qt.MouseButton.LeftButton:
            index = round_at(self.playback.trace, (event.position().x() - PADDING) / (self.width() - 2 * PADDING))
            self.playback.move(lambda frame: frame.to_round(index), jump=True)


class Transport(Card):
    def __init__(self, session: Session, actions: ActionSet, appearance: Appearance) -> None:
        super().__init__()
        self._session = session
        self.scrubber = Scrubber(session.playback, appearance)
        self.live = actions.tool("catch-up", text="Live")
        self.pace = combo("Playback speed", dict(enumerate(PACES)))
        self.pace.setSizeAdjustPolicy(self.pace.SizeAdjustPolicy.AdjustToContents)
        self.pace.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self.pace.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.pace.setToolTip(plain_tip("How fast the run is played. Decoding itself never waits for it."))
        self.pace.activated.connect(session.playback.set_pace)
        moves = row(*(actions.tool(name, "" if name == "play" else "flat") for name in _MOVES))
        moves.setSpacing(0)
        others = (self.live, actions.button("next-rejection"), self.pace)
        self.setLayout(row(moves, self.scrubber, *others, grow=self.scrubber, margin=2))
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        session.playback.state_changed.connect(self._follow)
        session.runner.changed.connect(self._follow)
        self._follow()

    def _follow(self) -> None:
        self.pace.setCurrentIndex(self._session.playback.pace)
        self.live.setVisible(self._session.runner.live is not None)
        self.scrubber.setVisible(self._session.runner.awaited is None)  # its bars are those of the run before
