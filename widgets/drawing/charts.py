"""The pyqtgraph charts of a run. Items are made once and updated in place."""

import html
import math
from typing import Any

import pyqtgraph as pg
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QFontMetricsF

from draftscope.app.analysis.arrivals import round_noun, timed_with
from draftscope.app.analysis.labels import number
from draftscope.app.trace.cursor import Frame
from draftscope.app.trace.figures import figures_at
from draftscope.app.trace.metrics import ratio
from draftscope.app.trace.trace import Trace
from draftscope.widgets.drawing.theme import Theme, blend, font

_MAX_POINTS = 64


class Chart(pg.PlotWidget):
    """A plot in the app's theme, with no mouse zoom to get lost in."""

    def __init__(self, name: str) -> None:
        super().__init__(enableMenu=False)
        self.theme = Theme()
        self.setAccessibleName(name)
        self.setAntialiasing(True)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setMouseEnabled(False, False)
        self.hideButtons()
        self.getViewBox().disableAutoRange()
        self.getPlotItem().layout.setContentsMargins(0, 0, 12, 0)

    def set_theme(self, theme: Theme) -> None:
        self.theme = theme
        self.getPlotItem().titleLabel.item.setFont(font(theme.unit))
        self.setBackground(theme.colours.panel)
        for side in ("left", "bottom"):
            axis = self.getAxis(side)
            axis.setPen(self.pen(theme.colours.line, 0.1))
            axis.label.setFont(font(theme.unit))
            axis.setTextPen(theme.colours.muted)
            axis.setStyle(tickFont=font(round(theme.unit * 0.9)), tickLength=4, hideOverlappingLabels=2 * theme.unit)
        self.getAxis("left").setWidth(theme.unit * 3.4)
        self.getAxis("bottom").setHeight(theme.unit * 1.5)

    def pen(self, colour: str, weight: float = 0.18, dashed: bool = False) -> Any:
        # Scaled with the type, because pyqtgraph's default of one pixel vanishes on HiDPI screens.
        width = self.theme.unit * weight * self.devicePixelRatioF()
        return pg.mkPen(colour, width=width, style=Qt.PenStyle.DashLine if dashed else Qt.PenStyle.SolidLine)

    def caption(self, *parts: tuple[str, str]) -> None:
        """Sets coloured words in place of a legend. pyqtgraph reads titles as HTML, so they are escaped."""
        size = self.theme.unit - 1
        # A title that is too wide would push the plot out of the widget.
        room = self.width() - 3.4 * self.theme.unit - 24
        needed = QFontMetricsF(font(size)).horizontalAdvance("   ".join(text for text, _ in parts))
        size = max(round(0.7 * size), min(size, int(size * room / max(needed, 1))))
        spans = (
            f'<span style="color:{colour}; font-size:{size}px">{html.escape(text)}</span>' for text, colour in parts
        )
        title = " &nbsp; ".join(spans)
        item = self.getPlotItem()
        if title != item.titleLabel.text:
            item.setTitle(title)
            item.titleLabel.setMinimumWidth(0)
            item.titleLabel.setMaximumHeight(self.theme.unit * 1.7)
            item.layout.setRowFixedHeight(0, self.theme.unit * 1.7)
            item.layout.activate()
            self.resizeEvent(None)  # a wider title may have kept the plot from shrinking

    def frame_axis(self, side: str, low: float, high: float, ticks: dict[float, str]) -> None:
        axis = self.getAxis(side)
        levels = [list(ticks.items())]
        if axis._tickLevels != levels:  # setting them again would redraw the axis
            axis.setTicks(levels)
        (self.setYRange if side == "left" else self.setXRange)(low, high, padding=0)
        self.getViewBox().updateMatrix()  # pyqtgraph 0.14 would do it while painting, and then paint again


def round_step(span: float, count: int) -> float:
    """A step of 1, 2 or 5 times a power of ten that cuts the span into at most `count` parts."""
    power = 10.0 ** math.floor(math.log10(max(span, 1e-9) / count))
    return next(power * factor for factor in (1, 2, 5, 10) if span / (power * factor) <= count)


def even_ticks(top: float, count: int) -> dict[float, str]:
    step = round_step(top, count)
    return {index * step: f"{index * step:g}" for index in range(math.ceil(top / step - 1e-9) + 1)}


_PERCENT_TICKS = {0.0: "0%", 50.0: "50%", 100.0: "100%"}


class RunChart(Chart):
    def show_frame(self, frame: Frame) -> None:
        raise NotImplementedError


class RoundsChart(RunChart):
    """A dot for each round, and a line for the run so far."""

    round_clicked = Signal(int)

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.dots = pg.ScatterPlotItem(pen=None)
        self.curve = pg.PlotCurveItem(antialias=True)
        self.addItem(self.dots)
        self.addItem(self.curve)
        self.scene().sigMouseClicked.connect(self._clicked)

    def set_theme(self, theme: Theme) -> None:
        super().set_theme(theme)
        self.dots.setSize(theme.unit * 0.42)
        self.dots.setBrush(blend(theme.colours.blue, theme.colours.panel, 0.45))
        self.curve.setPen(self.pen(theme.colours.blue))

    def _clicked(self, event: Any) -> None:
        self.round_clicked.emit(max(0, round(self.getViewBox().mapSceneToView(event.scenePos()).x()) - 1))

    def rounds_of_dot(self, trace: Trace, index: int) -> range:
        return range(index, index + 1)

    def plot_rounds(self, frame: Frame, part: str, whole: str, scale: float, known: bool = True) -> list[float]:
        totals = frame.trace.totals
        count = frame.judged_rounds
        each = {}
        running = {}
        for end in range(count, 0, -(count // _MAX_POINTS + 1))[::-1] if known else ():
            if not (rounds := self.rounds_of_dot(frame.trace, end - 1)):
                continue
            above, below = (getattr(totals[end], name) for name in (part, whole))
            if (value := ratio(above, below)) is not None:
                running[end] = value * scale
            before = totals[rounds.start]
            if (value := ratio(above - getattr(before, part), below - getattr(before, whole))) is not None:
                each[end] = value * scale
        self.dots.setData(list(each), list(each.values()))
        self.curve.setData(list(running), list(running.values()))
        ticks = even_ticks(max(10, frame.trace.whole_rounds if frame.trace.end else count), 4)
        self.frame_axis("bottom", 0, max(ticks) * 1.02, ticks | {0.0: round_noun(frame.trace)})
        return list(each.values())


class AcceptanceChart(RoundsChart):
    def __init__(self) -> None:
        super().__init__("Acceptance by round")

    def _show_lengths(self, frame: Frame) -> None:
        """Inferred rounds have no rate, since their rejected guesses are unknown."""
        lengths = self.plot_rounds(frame, "counted_tokens", "rounds", 1)
        ticks = even_ticks(max([4, *lengths]), 4)
        self.frame_axis("left", 0, max(ticks) * 1.12, ticks)
        self.caption(("Tokens a round", self.theme.colours.text), ("inferred", self.theme.colours.muted))

    def show_frame(self, frame: Frame) -> None:
        if frame.trace.rounds_inferred:
            self._show_lengths(frame)
            return
        self.plot_rounds(frame, "accepted", "drafted", 100)
        self.frame_axis("left", -6, 112, _PERCENT_TICKS)
        colours = self.theme.colours
        told = "guesses" not in frame.trace.header.lacks
        key = "— so far  • each round" if self.width() > 24 * self.theme.unit else "— so far"
        name = "Guesses accepted" if self.width() > 16 * self.theme.unit else "Accepted"
        untold = "not told" if figures_at(frame).acceptance_rate is None else "only the total"
        self.caption((name, colours.text), (key, colours.blue) if told else (untold, colours.muted))


class ThroughputChart(RoundsChart):
    def __init__(self) -> None:
        super().__init__("Throughput by round")
        self.baseline = pg.InfiniteLine(angle=0)
        self.addItem(self.baseline)

    def rounds_of_dot(self, trace: Trace, index: int) -> range:
        """The rounds that a dot stands for, or none for a round whose time is a later one's."""
        return timed_with(trace, index) if trace.rounds[index].seconds else range(0)

    def show_frame(self, frame: Frame) -> None:
        plain = frame.plain_speed
        colours = self.theme.colours
        known = frame.trace.lacks.isdisjoint({"times", "token counts"})
        speeds = self.plot_rounds(frame, "timed_tokens", "seconds", 1, known)
        ticks = even_ticks(max([(plain or 1) * 1.5, *speeds]), 4)
        self.frame_axis("left", 0, max(ticks) * 1.08, ticks if known else {})
        self.baseline.setVisible(plain is not None)
        self.baseline.setPos(plain or 0)
        self.baseline.setPen(self.pen(colours.vermilion, 0.14, dashed=True))
        label = "" if plain is None else f"- - plain {number(plain)}"
        name = "Tokens a second" if self.width() > 16 * self.theme.unit else "Tokens/s"
        untold = "not told" if figures_at(frame).tokens_per_s is None else "only the total"
        self.caption((name, colours.text), (label, colours.vermilion) if known else (untold, colours.muted))
