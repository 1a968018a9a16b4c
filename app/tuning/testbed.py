"""What tuning needs of an engine."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from draftscope.app.analysis.width_costs import WidthCosts
from draftscope.app.measuring.widths import PassTimer, time_widths
from draftscope.app.progress import Monitor
from draftscope.app.settings.schema import Settings
from draftscope.app.tuning.results import DraftConfig, DraftSource, Flags
from draftscope.app.tuning.simulation import WIDTHS, Sample, Survey

Batch = Sequence[Settings]  # a request for each user, all in flight at once


class TimedRun(NamedTuple):
    """One request's real run."""

    output: Sequence[int]  # a stream leaves out the tokens that end inside a character
    length: int
    prefill_s: float  # until its first token
    seconds: float  # from there to its last
    seconds_a_token: float | None  # while all users were decoding

    @classmethod
    def alone(cls, output: Sequence[int], prefill_s: float, seconds: float) -> "TimedRun":
        each = seconds / (len(output) - 1) if len(output) > 1 and seconds > 0 else None
        return cls(output, len(output), prefill_s, seconds, each)


class Pair(NamedTuple):
    """Two runs of one prompt, timed in the same turn."""

    plain: TimedRun
    speculative: TimedRun


class Testbed(ABC):
    """An engine on which passes, plain replies and candidates are timed."""

    __test__ = False  # whatever pytest makes of its name

    name: str
    engine: str  # with its build
    machine: str
    arguments: tuple[str, ...] = ()  # the engine's flags, apart from the models and the speculation
    start_seconds = 0.0  # what each real run costs before its prefill
    takes_thresholds = True
    caveat = ""  # for the verdict, if it may not hold on the engine that usually runs such a target

    def __init__(self) -> None:
        self.notes: list[str] = []
        self.heads: list[DraftSource] = []  # drafters that only a real run can survey

    def _note_once(self, notes: Sequence[str]) -> None:
        """For notes that come again with each run."""
        self.notes += [note for note in notes if note not in self.notes]

    @abstractmethod
    def open(self) -> list[DraftSource]:
        """Loads the target. Gives the drafters to survey, the quickest first."""

    @abstractmethod
    def prompt_tokens(self, settings: Settings) -> int:
        """The prompt's length in its chat template. Raises BadInputError if the target can't take it whole."""

    def make_room(self, tokens: int) -> None:  # noqa: B027
        """Gives each user a context of at least this length."""

    @abstractmethod
    def widths(self, seconds: float) -> WidthCosts:
        """The cost of a pass by the tokens that each user has in it."""

    @abstractmethod
    def sample(self, batch: Batch) -> list[Sample]:
        """A plain run."""

    @abstractmethod
    def survey(self, source: DraftSource, samples: Sequence[Sample]) -> Iterator[list[Survey]]:
        """The drafter's surveys so far. Each item replaces the one before, and covers more samples."""

    def survey_head(self, source: DraftSource, batches: Sequence[Batch], widths: WidthCosts) -> Iterator[list[Survey]]:
        """The same for one of `heads`, from real runs."""
        return iter(())

    @abstractmethod
    def turn(self, batch: Batch, choices: Sequence[DraftConfig]) -> list[list[Pair]]:
        """Runs each choice, and plain decoding. Gives for each choice a pair for each user."""

    @abstractmethod
    def flags(self, choice: DraftConfig | None, samples: Sequence[Sample], widths: WidthCosts) -> list[Flags]: ...

    def close(self) -> None:  # noqa: B027
        """Ends whatever it started."""


def widths_within(seconds: float, time_pass: PassTimer, monitor: Monitor, widths: Sequence[int] = WIDTHS) -> WidthCosts:
    """The curve from as many passes as fit in the time. Noise can't make a pass cheaper than a single one."""
    *_, costs = time_widths(time_pass, widths, lambda done: monitor.raise_if_cancelled(), seconds=seconds)
    return WidthCosts({width: max(costs.at(1), cost) for width, cost in costs.by_width.items()})
