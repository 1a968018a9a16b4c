"""The views of one run, arranged as in a debugger."""

import time
from collections.abc import Collection

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QSizePolicy, QSplitter, QTabWidget, QWidget

from app.analysis.narration import narrate
from app.lessons.lesson import View
from app.trace.rounds import TokenRef
from app.trace.trace import Trace
from widgets.controls.basic import Card, column, holder, restyle, row
from widgets.controls.view_widget import TextWidget, ViewWidget
from widgets.drawing.charts import AcceptanceChart, DepthChart, RunChart, ThroughputChart
from widgets.drawing.theme import Theme
from widgets.panels.misses import MissesTable
from widgets.panels.runs import RunsPanel
from widgets.shell.playback import Playback
from widgets.views.caches import paint_caches
from widgets.views.diagnosis import paint_diagnosis
from widgets.views.headline import headline_figures, paint_headline, sameness_badge
from widgets.views.inspector import describe_inspection, paint_inspector
from widgets.views.legend import paint_legend
from widgets.views.pipeline import paint_pipeline
from widgets.views.round import paint_round
from widgets.views.timeline import paint_timeline

DETAILS: dict[View, str] = {
    "charts": "Charts",
    "depth": "Hit rate by depth",
    "timeline": "Timeline",
    "pipeline": "Pipeline",
    "caches": "Caches",
    "why": "Why this speed?",
}
EVERYTHING: tuple[View, ...] = ("text", "round", "numbers", "inspector", *DETAILS)

_TALL_DETAILS = ("pipeline", "why")
_CHART_SECONDS = 1.0  # between redraws while playing; charts are the dearest thing to draw


def _splitter(orientation: Qt.Orientation, *parts: tuple[QWidget, int]) -> QSplitter:
    splitter = QSplitter(orientation, childrenCollapsible=False, handleWidth=6)
    for index, (widget, _) in enumerate(parts):
        widget.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        splitter.addWidget(widget)
        splitter.setStretchFactor(index, 1)
    splitter.setSizes([weight * 100 for _, weight in parts])
    return splitter


class Stage(QWidget):
    def __init__(self, playback: Playback) -> None:
        super().__init__()
        self._playback, self._theme = playback, Theme(unit=0)
        self._charted: dict[RunChart, object] = {}
        self._charted_at = 0.0
        self._selection: TokenRef | None = None
        self._trace: Trace | None = None

        self.text = TextWidget(playback)
        self.legend = ViewWidget("Legend", paint_legend, playback, lambda scene: scene.colouring)
        self.round = ViewWidget("Round", paint_round, playback)
        self.headline = ViewWidget(
            "Headline numbers",
            paint_headline,
            playback,
            lambda scene: (scene.frame.trace, scene.frame.token_count, scene.frame.at_end),
        )
        self.inspector = ViewWidget("Inspector", paint_inspector, playback)
        self.runs = RunsPanel()
        self.acceptance, self.throughput, self.by_depth = AcceptanceChart(), ThroughputChart(), DepthChart()
        self.misses = MissesTable(playback)
        for chart in (self.acceptance, self.throughput):
            chart.round_clicked.connect(
                lambda index: playback.move(lambda frame: frame.to_round(min(index, frame.whole_rounds - 1)))
            )

        why = row(ViewWidget("Why this speed", paint_diagnosis, playback), self.misses)
        why.setStretch(0, 11)
        why.setStretch(1, 9)
        pages: tuple[QWidget, ...] = (
            holder(row(self.acceptance, self.throughput)),
            self.by_depth,
            ViewWidget("Timeline", paint_timeline, playback),
            ViewWidget("Pipeline", paint_pipeline, playback),
            ViewWidget("Caches", paint_caches, playback),
            holder(why),
        )
        self.details, self.side = (
            self._tabs("Details", *zip(pages, DETAILS.values(), strict=True)),
            self._tabs("Side panel", (self.runs, "Runs"), (self.inspector, "Inspector")),
        )
        details = Card(column(self.details, margin=4))
        self.cards: dict[View, Card] = {
            "text": Card(column(self.text, self.legend, grow=self.text, margin=4)),
            "round": Card(column(self.round, margin=4)),
            "numbers": Card(column(self.headline, margin=4)),
            "inspector": Card(column(self.side, margin=4)),
        } | dict.fromkeys(DETAILS, details)  # type: ignore[assignment]
        self._centre = _splitter(
            Qt.Orientation.Vertical, (self.cards["text"], 33), (self.cards["round"], 38), (details, 29)
        )
        self._right = _splitter(Qt.Orientation.Vertical, (self.cards["numbers"], 33), (self.cards["inspector"], 68))
        across = _splitter(Qt.Orientation.Horizontal, (self._centre, 73), (self._right, 27))
        self.splitters = {"centre": self._centre, "right": self._right, "across": across}
        self.setLayout(column(across))

        self._chart_timer = QTimer(self, singleShot=True)
        self._chart_timer.timeout.connect(self._draw_charts)
        self.details.currentChanged.connect(self._fit_details)
        playback.changed.connect(self._follow)

    @staticmethod
    def _tabs(name: str, *pages: tuple[QWidget, str]) -> QTabWidget:
        tabs = QTabWidget()
        tabs.setAccessibleName(name)
        tabs.tabBar().setFocusPolicy(Qt.FocusPolicy.TabFocus)
        tabs.tabBar().setDrawBase(False)
        for page, title in pages:
            tabs.addTab(page, title)
        return tabs

    @property
    def detail(self) -> View:
        return list(DETAILS)[self.details.currentIndex()]

    def visible_views(self) -> tuple[View, ...]:
        candidates: list[View] = ["text", "round", "numbers", self.detail]
        candidates += ["inspector"] if self.side.currentWidget() is self.inspector else []
        return tuple(view for view in candidates if not self.cards[view].isHidden())

    def show_views(self, views: Collection[View], highlight: View | None = None) -> None:
        chosen = {self.cards[view] for view in views if view in self.cards}
        details = [view for view in DETAILS if view in views]
        for card in self.cards.values():
            card.setVisible(card in chosen)
            restyle(card, "highlighted", highlight is not None and card is self.cards.get(highlight))
        for side in (self._centre, self._right):
            side.setVisible(any(card.parent() is side for card in chosen))
        if details and self.detail not in details:
            self.details.setCurrentIndex(list(DETAILS).index(details[0]))
        self.details.tabBar().setVisible(len(details) > 1)
        self.side.tabBar().setVisible(len(details) > 1)
        if len(details) <= 1:
            self.side.setCurrentWidget(self.inspector)
        self._fit_details()

    def _fit_details(self) -> None:
        unit = self._playback.theme.unit
        self.cards["charts"].setMinimumHeight(round(unit * (14 if self.detail in _TALL_DETAILS else 9)))
        self._draw_charts()

    def _follow(self) -> None:
        playback = self._playback
        scene, unit = playback.scene, playback.theme.unit
        if playback.theme != self._theme:
            self._theme = playback.theme
            self.legend.setFixedHeight(round(1.5 * unit) + 4)
            for view, height in (("text", 6.5), ("round", 13.5), ("numbers", 10), ("inspector", 10)):
                self.cards[view].setMinimumSize(14 * unit, round(height * unit))  # type: ignore[index]
            for chart in (self.acceptance, self.throughput, self.by_depth):
                chart.set_theme(playback.theme)
            self._fit_details()
        if scene.selection and scene.selection != self._selection:
            self.side.setCurrentWidget(self.inspector)
        if scene.frame.trace is not self._trace:
            self.runs.show_current(scene.frame.trace)
        self._selection, self._trace = scene.selection, scene.frame.trace
        if not playback.playing:
            self._describe()
        wait = self._charted_at + _CHART_SECONDS - time.monotonic()
        if not playback.playing or scene.frame.at_end or wait <= 0:
            self._draw_charts()
        elif not self._chart_timer.isActive():
            self._chart_timer.start(round(wait * 1000))

    def _describe(self) -> None:
        scene = self._playback.scene
        figures = [f"{name}: {value}" for name, value in headline_figures(scene.frame).items()]
        self.round.setAccessibleDescription(narrate(scene.frame))
        self.inspector.setAccessibleDescription(describe_inspection(scene))
        self.headline.setAccessibleDescription("\n".join([*figures, sameness_badge(scene.frame)]))

    def _draw_charts(self) -> None:
        frame = self._playback.frame
        state = (frame.trace, frame.whole_rounds, frame.trace.plain_speed, self._theme)
        on_show: dict[View, list[RunChart]] = {"charts": [self.acceptance, self.throughput], "depth": [self.by_depth]}
        for chart in on_show.get(self.detail, []):
            if self._charted.get(chart) != state:
                self._charted[chart], self._charted_at = state, time.monotonic()
                chart.show_frame(frame)
