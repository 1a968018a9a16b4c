"""Mean speed-ups of the same variants over several prompts."""

from collections.abc import Sequence
from statistics import fmean

from draftscope.app.settings.prompts import Prompt
from draftscope.app.trace.cursor import last_frame
from draftscope.app.trace.trace import Trace


def column_means(rows: Sequence[Sequence[float]]) -> list[float]:
    return [fmean(column) for column in zip(*rows, strict=True)]


class SpeedUps:
    """A row for each prompt so far, and a column for each variant."""

    def __init__(self) -> None:
        self._rows: dict[str, list[list[float]]] = {}  # by the kind of prompt

    def add(self, prompt: Prompt, traces: Sequence[Trace]) -> None:
        self._rows.setdefault(prompt.kind, []).append([last_frame(trace).speed_up or 0.0 for trace in traces])

    @property
    def overall(self) -> list[float]:
        return column_means([row for rows in self._rows.values() for row in rows])

    @property
    def by_kind(self) -> dict[str, list[float]]:
        return {kind: column_means(rows) for kind, rows in self._rows.items()}
