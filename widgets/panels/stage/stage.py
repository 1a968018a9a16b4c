"""Lays out the panes of one run, and shows the views that the session asks for."""

from PySide6.QtCore import QPointF, Qt, QTimer
from PySide6.QtWidgets import QBoxLayout, QSizePolicy, QSplitter, QStackedLayout, QWidget

from draftscope.app.session.layout import CHARTS, NUMBERS, TEXT
from draftscope.app.session.session import Session
from draftscope.app.trace.rounds import TokenRef
from draftscope.widgets.controls.actions import ActionSet
from draftscope.widgets.controls.basic import Card, column, holder, restyle, row
from draftscope.widgets.controls.style import Appearance
from draftscope.widgets.controls.tabs import TabRow
from draftscope.widgets.panels.stage.charts import ChartsPane
from draftscope.widgets.panels.stage.guess_editor import GuessEditor
from draftscope.widgets.panels.stage.loading import LoadingCard
from draftscope.widgets.panels.stage.text_widget import TextWidget
from draftscope.widgets.panels.stage.turns import RunHeader
from draftscope.widgets.panels.stage.view_pane import ViewPane
from draftscope.widgets.panels.stage.view_widget import ViewWidget
from draftscope.widgets.views.legend import paint_legend
from draftscope.widgets.views.registry import VIEWS

_LOADING_DELAY_MS = 200  # models that are loaded already start sooner, and the stage shouldn't flash


def _splitter(name: str, orientation: Qt.Orientation, *parts: tuple[QWidget, int]) -> QSplitter:
    splitter = QSplitter(orientation, childrenCollapsible=False, handleWidth=6)
    splitter.setAccessibleName(name)
    for index, (widget, _) in enumerate(parts):
        widget.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        splitter.addWidget(widget)
        splitter.setStretchFactor(index, 1)
    splitter.setSizes([weight * 100 for _, weight in parts])
    return splitter


def _card(*items: QWidget | QBoxLayout, grow: QWidget) -> Card:
    layout = column(*items, grow=grow, margin=3)
    layout.setSpacing(0)
    return Card(layout)


class StagePanel(QWidget):
    def __init__(self, session: Session, actions: ActionSet, appearance: Appearance) -> None:
        super().__init__()
        self._session = session
        self._appearance = appearance
        layout = session.layout
        playback = session.playback
        self.header = RunHeader(session, actions)
        self.text = TextWidget(session, appearance)
        self.legend = ViewWidget("Legend", paint_legend, playback, appearance, lambda _: self.text.scene)
        self.charts = ChartsPane(playback, appearance)
        self.panes: dict[str, ViewPane] = {}  # made on first use
        self._places = {"picture": row(), "side": column(self.charts), NUMBERS: column()}

        def tabs(title: str, place: str) -> QWidget:
            ids = [f"view-{name}" for name in layout.named(place) if name != NUMBERS]
            bar = TabRow(title, actions, ids)
            return holder(row(bar, actions.tool(f"maximize-{place}", "flat"), grow=bar))

        self._tabs = [tabs("Pictures", "picture"), tabs("Side views", "side")]
        pictures, sides, numbers = map(holder, self._places.values())
        self.cards = {
            TEXT: _card(self.header, self.text, self.legend, grow=self.text),
            "picture": _card(self._tabs[0], pictures, grow=pictures),
            NUMBERS: _card(numbers, grow=numbers),
            "side": _card(self._tabs[1], sides, grow=sides),
        }
        down = Qt.Orientation.Vertical
        along = Qt.Orientation.Horizontal
        main = _splitter("Text and picture", down, (self.cards[TEXT], 32), (self.cards["picture"], 68))
        side = _splitter("Numbers and charts", down, (self.cards[NUMBERS], 32), (self.cards["side"], 68))
        self.splitters = {"main": main, "side": side, "across": _splitter("Stage", along, (main, 77), (side, 23))}
        self.loading = LoadingCard(session, actions)
        self._stack = QStackedLayout(self)
        self._stack.addWidget(self.splitters["across"])
        self._stack.addWidget(self.loading)

        self._loading_timer = QTimer(self, singleShot=True, interval=_LOADING_DELAY_MS)
        self._loading_timer.timeout.connect(lambda: self._stack.setCurrentWidget(self.loading))
        self.text.guess_activated.connect(lambda ref: self._edit_guess(self.text, ref))
        session.runner.changed.connect(self._follow_runner)
        layout.changed.connect(self._arrange)
        layout.guess_edit_wanted.connect(self._edit_selected_guess)
        layout.picture_zoomed.connect(self._zoom)
        layout.picture_panned.connect(self._pan)
        layout.pane_resized.connect(self._resize_pane)
        appearance.changed.connect(self._fit)
        self._arrange()

    @staticmethod
    def _place_of(name: str) -> str:
        return name if name in (TEXT, NUMBERS) else "side" if VIEWS[name].place == "side" else "picture"

    def pane(self, name: str) -> ViewPane:
        if name not in self.panes:
            pane = self.panes[name] = ViewPane(VIEWS[name], self._session, self._appearance)
            pane.picture.guess_activated.connect(lambda ref: self._edit_guess(pane.picture, ref))
            self._places[self._place_of(name)].addWidget(pane, 1)
        return self.panes[name]

    @property
    def pictures(self) -> list[ViewWidget]:
        return [self.pane(name).picture for name in self._session.layout.shown if self._place_of(name) == "picture"]

    def _arrange(self) -> None:
        shown = self._session.layout.shown
        now = self._session.layout.now
        for name in shown:
            if name not in (TEXT, CHARTS):
                self.pane(name)
        for name, pane in self.panes.items():
            pane.setVisible(name in shown)
            pane.caption.setVisible(
                pane.view.caption is not None and now.dictated is None
            )  # a lesson has its own words
        self.charts.setVisible(CHARTS in shown)
        places = set(map(self._place_of, shown))
        highlighted = self._place_of(now.highlight) if now.highlight in VIEWS and len(places) > 1 else None
        for place, card in self.cards.items():
            card.setVisible(place in places)
            restyle(card, "highlighted", place == highlighted)
        self.splitters["main"].setVisible(bool(places & {TEXT, "picture"}))
        self.splitters["side"].setVisible(bool(places & {NUMBERS, "side"}))
        for each in (self.header, *self._tabs):
            each.setVisible(now.dictated is None and not now.presenting)
        self.text.refresh()
        self.legend.refresh()

    def _fit(self) -> None:
        unit = self._appearance.theme.unit
        self.legend.setFixedHeight(round(1.5 * unit) + 4)
        for place, height in ((TEXT, 5.2), ("picture", 12), (NUMBERS, 8), ("side", 10)):
            self.cards[place].setMinimumSize(13 * unit, round(height * unit))

    def _follow_runner(self) -> None:
        if self._session.runner.awaited is None:
            self._loading_timer.stop()
            self._stack.setCurrentIndex(0)
        elif not self._loading_timer.isActive():
            self._loading_timer.start()

    def _zoom(self, factor: float) -> None:
        for picture in self.pictures:
            picture.zoom(factor)

    def _pan(self, across: int, down: int) -> None:
        for picture in self.pictures:
            picture.pan(QPointF(across, down) * -4 * self._appearance.theme.unit)

    def _resize_pane(self, name: str, steps: int) -> None:
        first, second = self.splitters[name].sizes()
        change = 2 * steps * self._appearance.theme.unit
        self.splitters[name].setSizes([first + change, second - change])

    def _edit_guess(self, host: ViewWidget, ref: TokenRef) -> None:
        if self._session.runner.can_branch():
            GuessEditor(host, self._session, ref)

    def _edit_selected_guess(self) -> None:
        ref = self._session.playback.scene.selection
        hosts = [host for host in (*self.pictures, self.text) if host.isVisible()]
        if ref and hosts:
            self._edit_guess(next((host for host in hosts if host.rect_of(ref)), hosts[0]), ref)
