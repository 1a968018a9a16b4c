"""What tuning needs of an engine."""

import statistics
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from draftscope.app.settings.schema import Settings
from draftscope.app.tuning.results import DraftConfig, DraftSource, Flags
from draftscope.app.tuning.simulation import WIDTHS, PassTimes, Sample, Survey

_SWEEPS = 3
_FEWEST_WIDTHS = 3


class TimedRun(NamedTuple):
    """Of one real run, without the pass over the prompt."""

    output: Sequence[int]
    seconds: float

    @property
    def seconds_a_token(self) -> float | None:
        return self.seconds / (len(self.output) - 1) if len(self.output) > 1 and self.seconds > 0 else None


class Pair(NamedTuple):
    plain: TimedRun
    speculative: TimedRun


class Testbed(ABC):
    __test__ = False  # whatever pytest makes of its name

    name: str
    start_seconds = 0.0  # what each real run costs before it reads its prompt
    takes_thresholds = True

    def __init__(self) -> None:
        self.notes: list[str] = []
        self.unsurveyed: list[DraftSource] = []  # drafters that only a real run can judge

    @abstractmethod
    def open(self) -> list[DraftSource]:
        """Loads the target. Gives the drafters to survey, the quickest first."""

    @abstractmethod
    def widths(self, seconds: float) -> PassTimes: ...

    @abstractmethod
    def sample(self, settings: Settings) -> Sample:
        """A plain run."""

    @abstractmethod
    def survey(self, source: DraftSource, samples: Sequence[Sample]) -> Iterator[list[Survey]]:
        """Each item replaces the one before, and covers more samples."""

    @abstractmethod
    def turn(self, settings: Settings, choices: Sequence[DraftConfig]) -> list[Pair]:
        """Runs each choice, and plain decoding, on one prompt."""

    @abstractmethod
    def flags(self, choice: DraftConfig | None, samples: Sequence[Sample], widths: PassTimes) -> list[Flags]: ...

    def close(self) -> None:  # noqa: B027
        """Ends whatever it started."""


def measured_widths(time_pass: Callable[[int], float], seconds: float, widths: Sequence[int] = WIDTHS) -> PassTimes:
    """Medians of as many sweeps as fit. A single pass is timed more often, since everything is divided by it."""
    deadline = time.monotonic() + seconds
    taken = dict[int, list[float]]()
    time_pass(2)  # the first pass pays for setting things up
    for _ in range(_SWEEPS):
        for place, width in enumerate(widths):
            if time.monotonic() > deadline and len(taken) >= min(_FEWEST_WIDTHS, len(widths)):
                break
            for each in [width, 1] if place % 3 == 2 else [width]:
                taken.setdefault(each, []).append(time_pass(each))
    medians = {width: statistics.median(times) for width, times in taken.items()}
    return PassTimes({width: max(medians[1], each, 1e-9) for width, each in medians.items()})
