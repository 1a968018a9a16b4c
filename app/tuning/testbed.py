"""What tuning needs of an engine."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from draftscope.app.measuring.widths import PassTimer, WidthCosts, time_widths
from draftscope.app.progress import Monitor
from draftscope.app.settings.schema import Settings
from draftscope.app.tuning.results import DraftConfig, DraftSource, Flags
from draftscope.app.tuning.simulation import WIDTHS, Sample, Survey


class TimedRun(NamedTuple):
    """One real run's output and time, without the prefill."""

    output: Sequence[int]
    seconds: float

    @property
    def seconds_a_token(self) -> float | None:
        return self.seconds / (len(self.output) - 1) if len(self.output) > 1 and self.seconds > 0 else None


class Pair(NamedTuple):
    """Two runs of one prompt, timed in the same turn."""

    plain: TimedRun
    speculative: TimedRun


class Testbed(ABC):
    """An engine on which passes, plain replies and candidates are timed."""

    __test__ = False  # whatever pytest makes of its name

    name: str
    start_seconds = 0.0  # what each real run costs before its prefill
    takes_thresholds = True

    def __init__(self) -> None:
        self.notes: list[str] = []
        self.unsurveyed: list[DraftSource] = []  # drafters that only a real run can judge

    def _note_once(self, notes: Sequence[str]) -> None:
        """For notes that come again with each run."""
        self.notes += [note for note in notes if note not in self.notes]

    @abstractmethod
    def open(self) -> list[DraftSource]:
        """Loads the target. Gives the drafters to survey, the quickest first."""

    @abstractmethod
    def widths(self, seconds: float) -> WidthCosts: ...

    @abstractmethod
    def sample(self, settings: Settings) -> Sample:
        """A plain run."""

    @abstractmethod
    def survey(self, source: DraftSource, samples: Sequence[Sample]) -> Iterator[list[Survey]]:
        """The drafter's surveys so far. Each item replaces the one before, and covers more samples."""

    @abstractmethod
    def turn(self, settings: Settings, choices: Sequence[DraftConfig]) -> list[Pair]:
        """Runs each choice, and plain decoding, on one prompt."""

    @abstractmethod
    def flags(self, choice: DraftConfig | None, samples: Sequence[Sample], widths: WidthCosts) -> list[Flags]: ...

    def close(self) -> None:  # noqa: B027
        """Ends whatever it started."""


def widths_within(seconds: float, time_pass: PassTimer, monitor: Monitor, widths: Sequence[int] = WIDTHS) -> WidthCosts:
    """The curve from as many passes as fit in the time. Noise can't make a pass cheaper than a single one."""
    *_, costs = time_widths(time_pass, widths, lambda done: monitor.raise_if_cancelled(), seconds=seconds)
    return WidthCosts({width: max(costs.at(1), cost) for width, cost in costs.by_width.items()})
