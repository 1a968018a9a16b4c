"""Prints the tables of docs/performance.md from the timings of `scripts.peers`, and draws their chart.

python -m scripts.chart_peers [docs/peers.jsonl [docs/images/peers.png]]
"""

import argparse
from collections.abc import Mapping
from pathlib import Path
from statistics import fmean

from msgspec.structs import replace
from PySide6.QtCore import Qt

from draftscope.app.results import Result, Series
from draftscope.widgets.drawing.result_chart import ResultChart
from draftscope.widgets.drawing.theme import Theme
from draftscope.widgets.exports.page import Page
from draftscope.widgets.shell.application import new_application
from draftscope.widgets.views.charts import paint_chart
from scripts.peer_timings import OURS, PeerTiming, medians, read_timings

DOCS = Path(__file__).resolve().parent.parent / "docs"
PLAIN = "Draftscope, plain"
BEST = "llama-server, its best setting for each kind"

Table = dict[str, dict[str, float]]  # by the row's name and the kind of prompt


def _by_kind(timings: list[PeerTiming], part: str) -> Table:
    """Means over the prompts of a kind, of medians over the repeats."""
    return {
        engine: {kind: fmean(value for (own, _), value in values.items() if own == kind) for kind, _ in values}
        for engine, values in medians(timings, part).items()
    }


def _print(title: str, table: Mapping[str, Mapping[str, float]], digits: int) -> None:
    kinds = list(dict.fromkeys(kind for row in table.values() for kind in row))
    print(f"\n| {' | '.join([title, *kinds, 'mean'])} |\n|{'---|' * (len(kinds) + 2)}")
    for name, row in table.items():
        values = [*map(row.get, kinds), fmean(row.values()) if len(row) == len(kinds) else None]
        print(f"| {name} | {' | '.join('' if value is None else f'{value:.{digits}f}' for value in values)} |")


def _draw(speeds: Table, path: Path) -> None:
    new_application()
    page = Page((1100, 440), Theme(unit=17))
    chart = ResultChart()
    kinds = list(speeds[OURS])
    names = (OURS, PLAIN, BEST)
    places = list(range(len(kinds)))
    series = [Series(name, list(places), [speeds[name][kind] for kind in kinds], style="bars") for name in names]
    chart.set_theme(page.theme)
    chart.show_result(
        Result(experiment="peers", x_label="", y_label="tokens a second", series=series, categories=kinds)
    )
    chart.setAttribute(Qt.WidgetAttribute.WA_DontShowOnScreen)
    chart.resize(*page.size)
    chart.show()
    path.write_bytes(page.png(lambda ink, rect: paint_chart(chart, ink, rect)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("timings", type=Path, nargs="?", default=DOCS / "peers.jsonl")
    parser.add_argument("chart", type=Path, nargs="?", default=DOCS / "images" / "peers.png")
    options = parser.parse_args()
    timings = read_timings(options.timings)
    paired = [(timing, timing.plain_tokens_per_s) for timing in timings if timing.plain_tokens_per_s]
    plain = [replace(timing, engine=PLAIN, tokens_per_s=speed) for timing, speed in paired]
    gains = [replace(each, part="", engine=each.part, tokens_per_s=each.tokens_per_s / speed) for each, speed in paired]
    verdicts = [timing.same_output for timing in timings if timing.same_output is not None]

    _print("screening, tokens a second", _by_kind(timings, "screening"), 1)
    _print("reading, tokens a second", _by_kind(timings, "reading"), 1)
    _print("speed-up over plain", _by_kind(gains, ""), 2)
    print(f"\nThe output was the plain output in {sum(verdicts)} of {len(verdicts)} runs compared.")
    for part in ("writing", "held-out"):
        speeds = _by_kind([*timings, *plain], part)
        if llama := {name: row for name, row in speeds.items() if name.startswith("llama-server")}:
            ours = speeds[OURS]
            speeds[BEST] = llama[BEST] = {kind: max(row.get(kind, 0) for row in llama.values()) for kind in ours}
            _print(f"{part}, tokens a second", speeds, 1)
            ratios = {name: {kind: ours[kind] / speed for kind, speed in row.items()} for name, row in llama.items()}
            _print("Draftscope's speed over", ratios, 2)
            if part == "writing":
                _draw(speeds, options.chart)


if __name__ == "__main__":
    main()
