"""What experiments give back. Plain data, so the window can show it without torch."""

from functools import cache
from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType
from msgspec.structs import replace

from draftscope.app.storage.paths import RESOURCES

BUNDLED_RESULTS = RESOURCES / "lab"
MOST_RANKED = 12


class Series(Struct, frozen=True, omit_defaults=True):
    """One line, or one set of bars, of a chart."""

    name: str
    x: list[float]
    y: list[float]
    low: list[float] | None = None  # of a 95% confidence interval
    high: list[float] | None = None
    style: Literal["line", "dashed", "bars"] = "line"
    charted: bool = True
    group: str = ""  # what it shows for one kind of prompt. A group's series can be charted in place of the usual ones
    prompt_kind: str = ""

    def for_prompts(self, kind: str) -> "Series":
        """The series as one of the group that has its name, for one kind of prompt."""
        return replace(self, name=f"{self.name}: {kind}", charted=False, group=self.name, prompt_kind=kind)


# Where a rule's distortion comes from.
Basis = Literal[
    "exact",  # the exact check, on its toy models
    "plain",  # its tokens were compared with those of plain decoding under the same noise
    "text",  # every branch was walked at each place of the text
    "sampled",  # the check could only sample it, and found no bias
    "unchecked",
]


class RuleRow(Struct, frozen=True, kw_only=True):
    """What one acceptance rule gains and distorts. A margin is half of a 95% confidence interval."""

    name: str
    label: str
    remark: str  # who uses it, or how it was set
    tokens_per_round: float
    margin: float
    lead: float  # over the first rule, at the same places
    lead_margin: float
    lossless: bool | None  # None if that isn't known
    distance: float | None  # total variation from the target's distribution
    basis: Basis


class Outcome(Struct, frozen=True):
    """A token's chance under the target, and under a rule."""

    token: str
    target: float
    rule: float


class Distortion(Struct, frozen=True, kw_only=True):
    """The place of a text where a rule is furthest from the target."""

    rule: str  # its name
    before: str  # the reply's last words up to there
    outcomes: list[Outcome]
    distance: float


class Comparison(Struct, frozen=True, kw_only=True):
    """The acceptance rules side by side, on one text."""

    k: int
    places: int
    rows: Annotated[list[RuleRow], Meta(min_length=1, max_length=40)]
    worst: Distortion | None = None


_Count = Annotated[int, Meta(ge=0, le=2**53)]
_Speed = Annotated[float, Meta(ge=0, le=1e12)]  # tokens a second


class TextPair(Struct, frozen=True, kw_only=True):
    """One prompt's greedy reply, without guesses and with them."""

    plain: str
    speculative: str
    tokens: int  # of the plain reply
    parts_at: int | None = None  # the first token that differs, from 0
    near_tie: bool = False  # rounding explains that


class KernelRuns(Struct, frozen=True, kw_only=True):
    """Plain and speculative decoding in turns, on one back end."""

    kernel: str
    software: str  # with its version
    plain: _Speed
    speculative: _Speed
    prompts: int
    changed: int  # those whose reply wasn't the plain one
    texts: TextPair

    @property
    def speed_up(self) -> float:
        return self.speculative / self.plain if self.plain else 0.0


class KernelComparison(Struct, frozen=True, kw_only=True):
    """One file and one drafter on two kernels. The curves of a pass's cost are the result's series."""

    drafter: str
    k: int  # 0 if it was automatic
    width: Annotated[int, Meta(ge=1, le=1000)]  # of the pass that is pointed out
    prompt: str = ""  # the start of the one whose replies are kept
    runs: Annotated[list[KernelRuns], Meta(max_length=2)] = []
    plain_parts_at: int | None = None  # the first token in which the kernels' plain replies differ from each other


class RankedDrafter(Struct, frozen=True, kw_only=True):
    """How one drafter did on a text. What a server doesn't tell of its own is None."""

    name: str
    remark: str  # how it was set
    is_original: bool = False  # the run that wrote the text, and no replay
    drafted: _Count | None
    accepted: _Count
    rounds: _Count | None
    emitted: _Count  # by those rounds

    @property
    def tokens_per_round(self) -> float | None:
        return self.emitted / self.rounds if self.rounds else None

    @property
    def acceptance_rate(self) -> float | None:
        return self.accepted / self.drafted if self.drafted else None

    @property
    def passes_saved(self) -> int | None:
        """Of the target, against plain decoding's one for each token."""
        return None if self.rounds is None else self.emitted - self.rounds


class Result(Struct, frozen=True, kw_only=True):
    """What an experiment has measured, with all that it takes to chart it."""

    experiment: str
    question: str = ""
    target: str = ""
    machine: str = ""
    kernel: str = ""  # the label of the target's kernels, where a series doesn't name others
    x_label: str
    y_label: str
    series: list[Series]
    conclusion: str = ""
    categories: list[str] = []  # names for x = 0, 1, 2...
    figures: dict[str, float | bool] = {}
    complete: bool = False
    accepts_all: bool = False  # measured with the rule that is wrong on purpose
    of_speed_ups: bool = False  # its chart has a line at plain speed
    log_axes: bool = False
    comparison: Comparison | UnsetType = UNSET  # drawn in place of the chart
    kernels: KernelComparison | UnsetType = UNSET  # likewise
    ranking: Annotated[list[RankedDrafter], Meta(max_length=MOST_RANKED)] | UnsetType = (
        UNSET  # likewise; the best first
    )
    details: dict[str, Any] | UnsetType = UNSET  # in the library: the whole of a result that is more than its chart

    @property
    def groups(self) -> list[str]:
        return list(dict.fromkeys(each.group for each in self.series if each.group))

    @property
    def has_own_picture(self) -> bool:
        return bool(self.comparison or self.kernels or self.ranking)


class BenchRow(Struct, frozen=True):
    """One prompt of a benchmark. Speeds are tokens a second: the repeats' median, then the slowest and the fastest."""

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


_OLD_QUESTIONS = {
    "width": "Is checking free?",
    "depth": "How steep is the drop-off?",
    "sweep": "Which k is best?",
    "drafters": "Which drafter is best here?",
    "lossless": "Is the output really unchanged?",
    "tune": "Which settings should I use?",
}
_OLD_ACCEPT_ALL_SERIES = "accepting every guess"


def _migrated_series(stored: Series) -> Series:
    group, colon, prompt_kind = stored.name.partition(": ")
    return replace(stored, group=group, prompt_kind=prompt_kind) if colon and not stored.charted else stored


def migrated_result(stored: Result) -> Result:
    """A result as it is loaded. One without a question is older, and told the rest only by its names and labels."""
    if stored.question:
        return stored
    question = _OLD_QUESTIONS.get(stored.experiment, stored.experiment.capitalize())
    accepts_all = any(each.name == _OLD_ACCEPT_ALL_SERIES for each in stored.series)
    return replace(
        stored,
        question=f"{question} ({_OLD_ACCEPT_ALL_SERIES})" if accepts_all else question,
        series=list(map(_migrated_series, stored.series)),
        accepts_all=accepts_all,
        of_speed_ups=stored.of_speed_ups or stored.y_label.startswith("speed-up"),
        log_axes=stored.log_axes or stored.experiment == "width",
    )


@cache
def bundled_names() -> frozenset[str]:
    return frozenset(path.stem for path in BUNDLED_RESULTS.glob("*.json"))


def bundled_result(name: str) -> Result:
    return migrated_result(msgspec.json.decode((BUNDLED_RESULTS / f"{name}.json").read_bytes(), type=Result))
