"""Draws docs/images/peers.png from docs/peers.json, and prints the table of docs/performance.md.

python -m scripts.chart_peers
"""

import json
from pathlib import Path
from statistics import fmean

from PySide6.QtCore import Qt

from app.experiments.results import Result, Series
from widgets.drawing.result_chart import ResultChart
from widgets.drawing.theme import Theme
from widgets.exports.page import Page
from widgets.shell.application import new_application
from widgets.views.charts import paint_chart

DOCS = Path(__file__).resolve().parent.parent / "docs"
CHARTED = ("Draftscope speculative", "llama.cpp speculative", "transformers assisted", "Draftscope plain")


def main() -> None:
    rows = json.loads((DOCS / "peers.json").read_bytes())["rows"]
    kinds = list(dict.fromkeys(row["kind"] for row in rows))
    speeds = {
        name: [fmean(row["tokens_per_s"][name] for row in rows if row["kind"] == kind) for kind in kinds]
        for name in rows[0]["tokens_per_s"]
    }
    for name, values in speeds.items():
        print(f"| {name} | {' | '.join(f'{value:.1f}' for value in (*values, fmean(values)))} |")

    new_application()
    page, chart = Page((1100, 440), Theme(unit=17)), ResultChart()
    series = [Series(name, list(range(len(kinds))), speeds[name], style="bars") for name in CHARTED]
    chart.set_theme(page.theme)
    chart.show_result(
        Result(experiment="peers", x_label="", y_label="tokens a second", series=series, categories=kinds)
    )
    chart.setAttribute(Qt.WidgetAttribute.WA_DontShowOnScreen)
    chart.resize(*page.size)
    chart.show()
    (DOCS / "images" / "peers.png").write_bytes(page.png(lambda ink, rect: paint_chart(chart, ink, rect)))


if __name__ == "__main__":
    main()
