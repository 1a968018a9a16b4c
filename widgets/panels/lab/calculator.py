"""The formula, with sliders. Nothing here is measured, and it says so."""

from PySide6.QtWidgets import QGridLayout, QSlider, QWidget

from draftscope.app.analysis import theory
from draftscope.app.results import Result, Series
from draftscope.app.session.playback import Playback
from draftscope.app.trace.cursor import last_frame
from draftscope.widgets.controls.basic import button, column, label, row, slider
from draftscope.widgets.drawing.result_chart import ResultChart

_MAX_K = 16
# Each slider's caption, range and starting value.
_SLIDERS = {
    "hit_rate": ("Hit rate, %", 0, 100, 80),
    "k": ("Guesses, k", 1, _MAX_K, 5),
    "guess_cost": ("A guess, % of a pass", 0, 100, 0),
    "width_cost": ("Checking a guess, % of a pass", 0, 100, 0),
    "block_cost": ("A block of guesses (DFlash), % of a pass", 0, 100, 0),
}


class Calculator(QWidget):
    def __init__(self, playback: Playback) -> None:
        super().__init__()
        self._playback = playback
        self.chart = ResultChart("Calculator")
        self.sentence = label(role="prose", wrap=True)
        self.sliders: dict[str, QSlider] = {}
        self._values = {name: label() for name in _SLIDERS}
        grid = QGridLayout()
        for index, (name, (caption, low, high, start)) in enumerate(_SLIDERS.items()):
            control = self.sliders[name] = slider(caption, low, high)
            control.setValue(start)
            control.valueChanged.connect(self._compute)
            self._values[name].setMinimumWidth(40)
            for place, widget in enumerate((label(caption), control, self._values[name])):
                grid.addWidget(widget, index // 2, index % 2 * 3 + place)
        note = label("Theory, not a measurement: it assumes that every guess has the same chance.", "note", wrap=True)
        heading = row(note, button("Start from the current run", self.take_run), grow=note)
        self.setLayout(column(heading, grid, self.chart, self.sentence, grow=self.chart))
        self._compute()

    def take_run(self) -> None:
        trace = self._playback.trace
        totals = last_frame(trace).totals
        speed = trace.plain_speed
        if not (speed and totals.seconds_per_guess is not None):
            self.sentence.setText("The current run has no guesses of its own, or no plain speed, to start from.")
            return
        widening = (totals.verify_s + totals.other_s) * speed - totals.rounds
        drafting = 100 * totals.draft_s * speed
        in_blocks = trace.header.drafter.block_size > 0
        values = (
            100 * (totals.hit_rate or 0),
            totals.drafted_positions / totals.rounds,
            0 if in_blocks else drafting / totals.drafted_positions,
            100 * widening / totals.drafted_positions,
            drafting / totals.rounds if in_blocks else 0,
        )
        for control, value in zip(self.sliders.values(), values, strict=True):
            control.setValue(round(max(0, min(100, value))))

    def _compute(self) -> None:
        for name, control in self.sliders.items():
            self._values[name].setText(str(control.value()))
        hit_rate, guess, check, block = (each.value() / 100 for name, each in self.sliders.items() if name != "k")
        k = self.sliders["k"].value()
        ks = list(map(float, range(1, _MAX_K + 1)))
        speeds = [theory.speed_up(hit_rate, each, guess, 1 + block + check * each) for each in ks]
        series = [Series("theory", ks, speeds), Series(f"k = {k}", [k], [speeds[k - 1]])]
        self.chart.show_result(
            Result(
                experiment="calculator",
                x_label="k, guesses a round",
                y_label="speed-up, in theory",
                series=series,
                of_speed_ups=True,
            )
        )
        self.sentence.setText(
            f"In theory a round yields {theory.tokens_per_round(hit_rate, k):.2f} tokens, "
            f"for {speeds[k - 1]:.2f} times the speed "
            f"and {theory.operations(hit_rate, k):.2f} times the target's arithmetic. "
            f"The best k is {speeds.index(max(speeds)) + 1}."
        )
