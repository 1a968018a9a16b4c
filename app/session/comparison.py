"""Two runs, racing on one clock."""

from psygnal import Signal

from draftscope.app.analysis.race import Racer, lane_of, plain_lane
from draftscope.app.session.layout import Layout
from draftscope.app.session.runner import Runner
from draftscope.app.session.runs import Runs
from draftscope.app.trace.trace import Trace


class Comparison:
    changed = Signal()
    toggled = Signal()  # its clock is to start or stop

    def __init__(self, runs: Runs, runner: Runner, layout: Layout) -> None:
        self._runs = runs
        self._runner = runner
        self._layout = layout
        self.lanes: list[tuple[str, Racer]] = []
        self.chosen = (0, 0)
        self.clock = 0.0  # seconds into the race

    @property
    def pair(self) -> tuple[Racer, Racer]:
        left, right = self.chosen
        return self.lanes[left][1], self.lanes[right][1]

    @property
    def traces(self) -> tuple[Trace, Trace | None]:
        """A run, and its rival unless that is its own plain run."""
        ours, theirs = (lane.trace for lane in self.pair)
        return ours, None if theirs is ours else theirs

    def choose(self, left: int, right: int) -> None:
        self.chosen = (left, right)
        self.changed.emit()

    def race(self, trace: Trace, rival: Trace | None = None) -> None:
        """Starts a race. With no rival, it is against the run's own plain run."""
        lanes: dict[tuple[Trace, bool], tuple[str, Racer]] = {}
        for run in dict.fromkeys([*self._runs.open, trace, rival or trace]):
            lanes[run, False] = (self._runs.title(run), lane_of(run))
            if plain := plain_lane(run):
                lanes[run, True] = (f"Plain, for {self._runs.title(run)}", plain)
        keys = list(lanes)
        other = (rival, False) if rival else (trace, trace.baseline is not None)
        self.lanes = list(lanes.values())
        self.chosen = (keys.index((trace, False)), keys.index(other))
        self._layout.set(page="compare")
        self.changed.emit()

    def race_against_plain(self, trace: Trace) -> None:
        """Starts a race against plain decoding. Without a plain run, one is made first."""
        if trace.baseline:
            self.race(trace)
        else:
            self._runner.start(
                self._runner.branch_settings().without_guesses(), then=lambda plain: self.race(trace, plain)
            )

    def compare_with_latest(self, trace: Trace) -> None:
        self.race(trace, next((run for run in reversed(self._runs.open) if run is not trace), None))
