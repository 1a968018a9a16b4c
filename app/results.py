"""What experiments give back. Plain data, so the window can show it without torch."""

from typing import Any, Literal

import msgspec
from msgspec import UNSET, Struct, UnsetType

from draftscope.app.storage.paths import RESOURCES

QUESTIONS = {
    "width": "Is checking free?",
    "depth": "How steep is the drop-off?",
    "sweep": "Which k is best?",
    "drafters": "Which drafter is best here?",
    "lossless": "Is the output really unchanged?",
}
ACCEPT_ALL_SERIES = "accepting every guess"  # stored results are told apart by it


class Series(Struct, frozen=True, omit_defaults=True):
    name: str
    x: list[float]
    y: list[float]
    low: list[float] | None = None  # of a 95% confidence interval
    high: list[float] | None = None
    style: Literal["line", "dashed", "bars"] = "line"
    charted: bool = True


class Result(Struct, frozen=True, kw_only=True):
    experiment: str
    target: str = ""
    machine: str = ""
    x_label: str
    y_label: str
    series: list[Series]
    conclusion: str = ""
    categories: list[str] = []  # names for x = 0, 1, 2...
    figures: dict[str, float | bool] = {}
    complete: bool = False
    details: dict[str, Any] | UnsetType = UNSET  # in the library: the whole of a result that is more than its chart

    @property
    def accepts_all(self) -> bool:
        return any(each.name == ACCEPT_ALL_SERIES for each in self.series)

    @property
    def question(self) -> str:
        question = QUESTIONS.get(self.experiment, self.experiment.capitalize())
        return f"{question} ({ACCEPT_ALL_SERIES})" if self.accepts_all else question


class BenchRow(Struct, frozen=True):
    """Speeds are tokens a second: the median of the repeats, then the slowest and the fastest."""

    kind: str
    prompt: str
    plain: float
    plain_range: tuple[float, float]
    speculative: float
    speculative_range: tuple[float, float]
    speed_up: float
    speed_up_range: tuple[float, float]
    acceptance_rate: float | None
    tokens_per_round: float | None
    same_output: bool | None

    def spreads(self, dash: str) -> list[tuple[str, float]]:
        """The plain speed, the speculative speed and the speed-up, each worded with its range, and its median."""
        figures = (
            (self.plain, self.plain_range, 1),
            (self.speculative, self.speculative_range, 1),
            (self.speed_up, self.speed_up_range, 2),
        )
        return [
            (f"{middle:.{digits}f} ({low:.{digits}f}{dash}{high:.{digits}f})", middle)
            for middle, (low, high), digits in figures
        ]

    @property
    def verdict(self) -> str:
        return {True: "yes", False: "NO", None: "sampled"}[self.same_output]


def bundled_result(name: str) -> Result:
    return msgspec.json.decode((RESOURCES / "lab" / f"{name}.json").read_bytes(), type=Result)
