"""Starting runs, branches and races from the window."""

import threading
from typing import TYPE_CHECKING

from msgspec.structs import replace

from app.analysis.race import Lane, lane_of, plain_lane
from app.drafters.registry import check_options
from app.engine.branch import Branch, branch_settings
from app.engine.request import Request
from app.engine.worker import run_job
from app.progress import Progress
from app.settings.presets import bundled_draft_for
from app.settings.schema import Settings, check_prompt
from app.trace.cursor import step_of
from app.trace.rounds import Phase
from app.trace.trace import Trace
from widgets.panels.dialogs import WhatIfDialog

if TYPE_CHECKING:
    from widgets.shell.window import MainWindow


class Running:
    def __init__(self, window: "MainWindow") -> None:
        self._window = window
        self._skip = threading.Event()
        self._awaits_race: Trace | None = None
        self._start_step = 0
        self.own: set[str] = set()  # the ids of the runs made in this sitting
        window.setup.run_requested.connect(self.run)
        window.setup.stop_requested.connect(window.jobs.stop)
        window.setup.skip_requested.connect(lambda: self._skip.set())
        window.stage.runs.race_requested.connect(self.race_against_plain)
        window.stage.runs.what_if_requested.connect(self.ask_what_if)
        window.jobs.run_started.connect(self._started)
        window.jobs.run_grew.connect(self._grew)
        window.jobs.progressed.connect(self._progressed)
        window.jobs.busy_changed.connect(window.setup.set_busy)

    def _start(self, settings: Settings, branch: Branch | None = None) -> None:
        window = self._window
        with window.filing.reporting():
            check_options(settings)
            check_prompt(settings)
            window.banner.hide()
            window.playback.set_playing(False)
            self._skip, self._awaits_race = threading.Event(), None
            window.jobs.start(run_job(Request(settings, window.setup.baseline.isChecked(), True, self._skip, branch)))

    def run(self) -> None:
        if not self._window.jobs.busy:
            self._start(self._window.setup.settings())

    def _started(self, trace: Trace) -> None:
        self.own.add(trace.header.run_id)
        self._start_step = step_of(trace.inherited_rounds, Phase.DRAFT) - 1 if trace.header.parent else 0
        self._window.show_run(trace, 0, play=not self._start_step)

    def _grew(self, trace: Trace, redraw: bool) -> None:
        playback = self._window.playback
        if trace is playback.trace:
            if 0 < self._start_step < trace.steps:  # a branch is shown from where it parts
                playback.open(trace, self._start_step, play=True)
                self._start_step = 0
            playback.notice_growth(redraw)
        if self._awaits_race and trace.end:
            rival, self._awaits_race = self._awaits_race, None
            self._race(rival, trace if trace is not rival else None)

    def _progressed(self, progress: Progress) -> None:
        live = self._window.jobs.live
        self._window.setup.show_progress(progress, skippable=live is not None and live.end is not None)

    def _settings_for(self, trace: Trace) -> Settings:
        settings = branch_settings(trace.header.settings, self._window.setup.settings())
        return replace(settings, draft_model=settings.draft_model or bundled_draft_for(settings.target))

    def what_if(self, trace: Trace, round_index: int, settings: Settings, guess: str = "") -> None:
        self._start(settings, Branch.at(trace, round_index, guess))

    def ask_what_if(self) -> None:
        window, frame = self._window, self._window.playback.frame
        if frame.trace.prefill is None:
            window.complain("This run has no first token yet, so there is nothing to go on from.")
            return
        window.playback.set_playing(False)
        settings, recorded = self._settings_for(frame.trace), frame.trace.header.settings
        if recorded.drafter != "custom":  # only the user chooses to run a file
            settings = replace(settings, drafter=recorded.drafter, k=recorded.k)
        dialog = WhatIfDialog(window, frame, settings)
        dialog.accepted.connect(
            lambda: self.what_if(frame.trace, dialog.round_index, dialog.settings(), dialog.guess.text())
        )
        dialog.open()

    def _race(self, trace: Trace, rival: Trace | None) -> None:
        """With no rival, against its own plain run."""
        runs = self._window.stage.runs
        lanes: dict[tuple[Trace, bool], tuple[str, Lane]] = {}
        for run in dict.fromkeys([*runs.runs, trace]):
            lanes[run, False] = (runs.title(run), lane_of(run))
            if plain := plain_lane(run):
                lanes[run, True] = (f"Plain, for {runs.title(run)}", plain)
        keys, other = list(lanes), (rival, False) if rival else (trace, trace.baseline is not None)
        self._window.show_page(self._window.race)
        self._window.race.start(list(lanes.values()), keys.index((trace, False)), keys.index(other))

    def race_against_plain(self) -> None:
        window, trace = self._window, self._window.playback.trace
        if trace.baseline:
            self._race(trace, None)
        elif window.jobs.busy:
            window.banner.tell("The race can start once this run and its plain run have been measured.")
        else:
            self._start(replace(self._settings_for(trace), drafter="none", branches=1))
            self._awaits_race = trace

    def compare(self) -> None:
        trace, runs = self._window.playback.trace, self._window.stage.runs.runs
        self._race(trace, next((run for run in reversed(runs) if run is not trace), None))
