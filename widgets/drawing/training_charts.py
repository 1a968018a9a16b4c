"""The curves of a training job. Single steps are noisy, so each point drawn is the mean of a stretch of them."""

import math
from collections.abc import Sequence

import numpy as np
import pyqtgraph as pg
from PySide6.QtGui import QResizeEvent

from draftscope.app.training.curves import TrainingPoint
from draftscope.widgets.drawing.charts import Chart, even_ticks
from draftscope.widgets.drawing.theme import Theme

_MOST_POINTS = 120
_DEEPEST = 4


class _TrainingChart(Chart):
    def __init__(self, name: str, curves: int) -> None:
        super().__init__(name)
        self.points: Sequence[TrainingPoint] = ()
        self.curves = [pg.PlotCurveItem(antialias=True, connect="finite") for _ in range(curves)]
        for curve in reversed(self.curves):  # the first lies on top
            self.addItem(curve)

    def set_theme(self, theme: Theme) -> None:
        super().set_theme(theme)
        for curve, colour in zip(self.curves, theme.colours.series, strict=False):
            curve.setPen(self.pen(colour))
        self.show_points(self.points)

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        super().resizeEvent(event)
        if event and self.points:  # the caption was fitted to the old width
            self.show_points(self.points)

    def show_points(self, points: Sequence[TrainingPoint]) -> None:
        raise NotImplementedError

    def _plot(self, points: Sequence[TrainingPoint], rows: Sequence[Sequence[float]]) -> np.ndarray:
        """Draws the curves. `rows` has a value for each curve at each point. Gives the values as drawn."""
        self.points = points
        table = np.array([(point.step, *row) for point, row in zip(points, rows, strict=True)], dtype=float)
        stretches = np.array_split(table, min(len(table), _MOST_POINTS)) if points else []
        means = [np.ma.masked_invalid(each).mean(0).filled(math.nan) for each in stretches]  # not all steps go deep
        steps, *values = np.array(means).reshape(-1, 1 + len(self.curves)).T
        for curve, own in zip(self.curves, values, strict=True):
            curve.setData(steps, own)
        ticks = even_ticks(max(10, points[-1].step if points else 0), 4)
        labels = {step: f"{step:,.0f}" if step else "step" for step in ticks}
        self.frame_axis("bottom", 0, max(ticks) * 1.05, labels)
        return np.array(values)


class LossChart(_TrainingChart):
    def __init__(self) -> None:
        super().__init__("Loss by step", 1)

    def show_points(self, points: Sequence[TrainingPoint]) -> None:
        [losses] = self._plot(points, [[point.loss] for point in points])
        ticks = even_ticks(max([1.0, *filter(math.isfinite, losses)]), 5)
        self.frame_axis("left", 0, max(ticks) * 1.05, ticks)
        latest = f"{losses[-1]:.2f}" if points else ""
        self.caption(("Loss of the first guess", self.theme.colours.text), (latest, self.theme.colours.blue))


class HitRateChart(_TrainingChart):
    def __init__(self) -> None:
        super().__init__("Hit rate by depth and step", _DEEPEST)

    def show_points(self, points: Sequence[TrainingPoint]) -> None:
        rates = self._plot(points, [(*point.hit_rates, *[math.nan] * _DEEPEST)[:_DEEPEST] for point in points])
        self.frame_axis("left", -0.02, 1.05, {quarter / 4: f"{quarter / 4:.0%}" for quarter in range(5)})
        latest = zip(rates[:, -1] if points else (), self.theme.colours.series, strict=False)
        key = [(f"{depth}: {rate:.0%}", colour) for depth, (rate, colour) in enumerate(latest, 1) if rate >= 0]
        self.caption(("Hit rate of guess" if key else "Hit rate by depth", self.theme.colours.text), *key)
