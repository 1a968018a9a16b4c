"""Replaying the run on show through a drafter, and ranking drafters on its text."""

from collections.abc import Iterator, Sequence
from functools import partial

from msgspec.structs import replace

from draftscope.app.analysis.ranking import guessing_in_words, ranking_of
from draftscope.app.analysis.run_notes import notes_of
from draftscope.app.drafters.lookup import DRAFTER as LOOKUP
from draftscope.app.engine.options import SETTINGS, applies
from draftscope.app.engine.replay.request import ReplayRequest, check_replay, target_of, usual_k
from draftscope.app.library import store
from draftscope.app.results import Result
from draftscope.app.session.jobs.job import Job, JobContext
from draftscope.app.session.jobs.jobs import Jobs
from draftscope.app.session.lab import Lab
from draftscope.app.session.layout import Layout
from draftscope.app.session.notices import Notices
from draftscope.app.session.playback import Playback
from draftscope.app.session.run_work import NotKept, kept
from draftscope.app.session.runner import Runner
from draftscope.app.session.runs import Runs
from draftscope.app.session.setup import Setup
from draftscope.app.settings.presets import bundled_draft_for
from draftscope.app.settings.schema import Settings
from draftscope.app.trace.events import Event
from draftscope.app.trace.trace import Trace


def _replay_work(request: ReplayRequest, context: JobContext) -> Iterator[Event | NotKept]:
    engine = context.engine()
    from draftscope.app.engine.replay.running import replay

    context.monitor.hurried.set()
    return kept(replay(engine, request, context.monitor))


def _ranking_work(request: ReplayRequest, folders: Sequence[str], context: JobContext) -> Iterator[Trace | None]:
    """Each replay, and None once there is no other."""
    engine = context.engine()
    from draftscope.app.engine.replay.running import replays_at_hand

    context.monitor.hurried.set()
    yield from replays_at_hand(engine, request, folders, context.monitor)
    yield None


class Replaying:
    def __init__(
        self,
        setup: Setup,
        jobs: Jobs,
        runner: Runner,
        runs: Runs,
        playback: Playback,
        lab: Lab,
        layout: Layout,
        notices: Notices,
    ) -> None:
        self._setup = setup
        self._jobs = jobs
        self._runner = runner
        self._runs = runs
        self._playback = playback
        self._lab = lab
        self._layout = layout
        self._notices = notices
        self._chosen: dict[str, Settings] = {}  # last time, by the name of the original's target

    @property
    def original(self) -> Trace:
        """The run on show, or the one that it replays."""
        return self._runner.original_of(self._playback.trace)

    @property
    def can_start(self) -> bool:
        trace = self._playback.trace
        return trace.end is not None and bool(trace.tokens) and not self._jobs.busy

    @property
    def settings(self) -> Settings:
        """What to offer. Only the user chooses a file to run or a draft model, so the trace's are left out."""
        original = self.original
        target = original.header.target.name
        chosen = self._setup.chosen
        first = Settings(
            drafter=LOOKUP.name,
            draft_model=bundled_draft_for(target) or chosen.draft_model,
            drafter_file=chosen.drafter_file,
        )
        settings = self._chosen.get(target, first)
        return replace(
            settings, k=usual_k(original), backend=chosen.backend, device=chosen.device, kernels=chosen.kernels
        )

    def target_for(self, settings: Settings) -> str:
        return target_of(ReplayRequest(self.original, settings))

    def _request(self, original: Trace, settings: Settings) -> ReplayRequest:
        settings = settings if applies(SETTINGS["branches"], settings) else replace(settings, branches=1)
        return ReplayRequest(original, settings, self._runs.memory(original))

    def replay(self, settings: Settings) -> None:
        original = self.original
        header = original.header
        self._chosen[header.target.name] = settings
        request = self._request(original, settings)
        with self._notices.reporting():
            check_replay(request)
            shown = replace(request.settings, target=header.target.name, prompt=header.settings.prompt)
            self._runner.start_work(shown, partial(_replay_work, request), partial(self._tell_outcome, original))

    def _tell_outcome(self, original: Trace, trace: Trace) -> None:
        if not (trace.finished and trace is self._playback.trace and self._layout.now.page == "watch"):
            return
        first, *notes = notes_of(trace)
        outcome = f"Replay: {guessing_in_words(trace)}"
        if original.header.replayed is None:
            outcome += f". {'Server' if original.header.settings.server else 'Original'}: {guessing_in_words(original)}"
        self._notices.offer(" ".join([first, f"{outcome}.", *notes]), "Rank drafters", partial(self.rank, original))

    def rank(self, original: Trace | None = None) -> None:
        """Sets the drafters on this machine beside the replays of this text that are open."""
        ranked = original or self.original
        header = ranked.header
        origin = header.replayed.run_id if header.replayed else header.run_id
        replays = [
            trace
            for trace in self._runs.open
            if trace.header.replayed and trace.header.replayed.run_id == origin and trace.finished
        ]
        latest: Result | None = None

        def receive(results: list[Trace | None]) -> None:
            nonlocal latest
            replays.extend(filter(None, results))
            before = latest
            latest = ranking_of(ranked, replays, complete=results[-1] is None)
            if before is None or self._lab.without_topic == before:  # unless the user has turned to another topic
                self._lab.reopen(latest)
            if before is None:
                self._playback.set_playing(False)
                self._layout.set(page="lab")

        def keep() -> None:
            with self._notices.reporting():
                if latest:
                    store.add_measurement(latest)

        request = self._request(ranked, replace(self.settings, k=usual_k(ranked), draft_p_min=0.0, branches=1))
        self._notices.dismiss()
        self._jobs.start(Job(partial(_ranking_work, request, [*self._setup.model_folders]), receive, keep))
