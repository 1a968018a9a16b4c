"""Starting runs, replies and branches, and following them live."""

import threading
from collections.abc import Callable, Iterable
from functools import partial

from msgspec.structs import replace
from psygnal import Signal

from draftscope.app.analysis.differences import differences_in_words
from draftscope.app.analysis.run_notes import notes_of, trusts_users_q
from draftscope.app.drafters.registry import DRAFTERS
from draftscope.app.engine.branch import Branch, as_made, branch_settings
from draftscope.app.engine.choosing import with_drafter
from draftscope.app.engine.options import check_options
from draftscope.app.engine.request import Request
from draftscope.app.library import store
from draftscope.app.session.chat import chat_for, conversation
from draftscope.app.session.jobs.job import Job, JobContext, Needs
from draftscope.app.session.jobs.jobs import Jobs
from draftscope.app.session.notices import Notices
from draftscope.app.session.playback import Playback
from draftscope.app.session.rerunning import Rerun
from draftscope.app.session.run_work import NotKept, run_work
from draftscope.app.session.runs import Runs
from draftscope.app.session.setup import Setup
from draftscope.app.settings.presets import bundled_draft_for
from draftscope.app.settings.schema import MAX_SEED, Settings, check_prompt
from draftscope.app.trace import events
from draftscope.app.trace.cursor import step_of
from draftscope.app.trace.rounds import Phase, TokenRef
from draftscope.app.trace.trace import Trace

Work = Callable[[JobContext], Iterable[events.Event | NotKept]]

_DRAFTING = ("drafter", "k", "branches", "draft_p_min")


def _parting_step(trace: Trace) -> int:
    """The last step that a run shares with its parent."""
    return step_of(trace.inherited_rounds, Phase.DRAFT) - 1


def _has_begun(trace: Trace) -> bool:
    """One that fails before its first token leaves the stage as it is, so that it can be tried again."""
    if trace.end:
        return trace.prefill is not None or trace.finished
    return _parting_step(trace) < trace.steps


class Runner:
    """Starts runs as jobs, and puts them on the stage."""

    changed = Signal()
    starting = Signal()  # the user has asked for a run
    ended_unseen = Signal(Trace)  # while something else was on show

    def __init__(self, setup: Setup, jobs: Jobs, runs: Runs, playback: Playback, notices: Notices) -> None:
        self._setup = setup
        self._jobs = jobs
        self._runs = runs
        self._playback = playback
        self._notices = notices
        self.live: Trace | None = None
        self.is_new_run = False  # whether its settings say all there is to say of it, unlike those of a branch
        self.loaded_target = ""
        self._skip = threading.Event()
        self._claim: Settings | Trace | None = None  # to the stage: a run that is loading, or one that has begun
        self._away = False
        self._warnings: list[str] = []  # of the latest run
        self._in_place_of: Trace | None = None  # the answer that the latest run regenerates
        self._typed_systems: set[str] = set()  # the runs whose system message came from its field
        self._stopped = False  # the latest run, perhaps only in the plain run that follows its end
        self._rerun: Rerun | None = None  # of the latest run
        jobs.stopping.connect(self._note_stop)

    def _note_stop(self) -> None:
        self._stopped = True

    @property
    def awaited(self) -> Settings | None:
        """The run that the stage waits for, while its models load."""
        return self._claim if isinstance(self._claim, Settings) and not self._away else None

    def release_stage(self) -> None:
        """Gives up the run's claim to the stage, since the user has turned to another run."""
        if self._claim:
            self._claim = None
            self.changed.emit()

    def set_away(self, away: bool) -> None:
        """Notes whether the user is on another page or in a lesson. The run keeps its claim for their return."""
        if away != self._away:
            self._away = away
            self._take_stage()
            self.changed.emit()

    def _take_stage(self) -> None:
        """Shows the run that has claimed the stage. A branch is shown from where it parts."""
        trace = self._claim
        if isinstance(trace, Trace) and not self._away:
            self._runs.show(trace, _parting_step(trace) if trace.header.parent else 0, play=True)
            self._tell_notes(trace)
            if self._rerun:
                self._rerun.on_show = trace

    def _tell_notes(self, trace: Trace) -> None:
        """Says them all at once, since each notice replaces the one before."""
        differences = differences_in_words(self._in_place_of, trace.header) if self._in_place_of else ""
        if notes := [*self._warnings, *filter(None, [differences]), *notes_of(trace)]:
            self._notices.tell(" ".join(notes))

    @property
    def catching_up(self) -> bool:
        return self.live is not None and self.live.end is not None

    def skip_plain_run(self) -> None:
        self._skip.set()

    def start(
        self,
        settings: Settings,
        branch: Branch | None = None,
        then: Callable[[Trace], None] | None = None,
        on_first_token: Callable[[], None] = lambda: None,
        in_place_of: Trace | None = None,
    ) -> None:
        """Starts a run. The user is told how it differs from the answer that it is `in_place_of`."""
        with self._notices.reporting():
            check_options(settings)
            check_prompt(settings)
            chat = None if settings.raw else chat_for(settings.history, self._runs.open)
            memory = self._runs.memory(self._playback.trace if branch else None)
            request = Request(settings, self._setup.race, self._skip, branch, chat=chat, memory=memory)
            work = partial(run_work, request, self._setup.api_key)
            needs = None if settings.server else Needs(settings)
            self.start_work(settings, work, then, needs, branch is not None, on_first_token, in_place_of)

    def start_work(
        self,
        settings: Settings,
        work: Work,
        then: Callable[[Trace], None] | None = None,
        needs: Needs | None = None,
        is_branch: bool = False,
        on_first_token: Callable[[], None] = lambda: None,
        in_place_of: Trace | None = None,
    ) -> None:
        """Follows any work that yields a run's events. The stage shows `settings` until they come."""
        is_typed = bool(settings.system) and settings.system == self._setup.chosen.system

        def begin() -> None:
            self.starting.emit()
            self._playback.set_playing(False)
            self._skip.clear()
            self._warnings.clear()
            self._in_place_of = in_place_of
            self._stopped = False
            self._runs.outcome.withdraw()
            self._claim = settings
            self.is_new_run = not is_branch and then is None
            self._rerun = Rerun(settings, self._setup.chosen, self._playback.trace) if self.is_new_run else None
            self.changed.emit()

        def receive(messages: list[events.Event | NotKept]) -> None:
            self._receive(messages)
            if is_typed and self.live:
                self._typed_systems.add(self.live.header.run_id)
            if any(isinstance(message, events.Prefill) for message in messages):
                on_first_token()

        def finish() -> None:
            trace = self._finish()
            if not (trace and trace.tokens):
                return
            if trusts_users_q(trace) and trace is self._playback.trace:  # which only its rounds could tell
                self._tell_notes(trace)
            if then:
                then(trace)
            elif self._away or trace is not self._playback.trace:
                self.ended_unseen.emit(trace)
            elif not (is_branch or self._stopped):
                self._runs.outcome.offer(trace)

        self._notices.dismiss()
        self._jobs.start(Job(work, receive, finish, begin, needs))

    def _receive(self, messages: list[events.Event | NotKept]) -> None:
        for message in messages:
            if isinstance(message, events.Header):
                self.live = Trace(message)
                self.loaded_target = self.loaded_target if message.replayed else message.settings.target
                self._runs.add(self.live, store.run_path(message.run_id))
            elif isinstance(message, events.Event):
                assert self.live is not None
                self.live.append(message)
            elif isinstance(message, NotKept):
                assert self.live is not None
                self._runs.unsaved.append(self.live)
                self._warnings.append(f"{message.reason} The run goes on, but isn't kept unless you save it.")
                self._tell_notes(self.live)
        live = self.live
        assert live is not None
        if isinstance(self._claim, Settings) and _has_begun(live):
            self._claim = live
            self._take_stage()
        shows = events.Prefill | events.Committed | events.End | events.Baseline  # a round is played once it is whole
        if live is self._playback.trace and any(isinstance(message, shows) for message in messages):
            self._playback.notice_growth()
        if any(isinstance(message, events.Header | events.End) for message in messages):
            self.changed.emit()

    def _finish(self) -> Trace | None:
        trace = self.live
        self.live = None
        if isinstance(self._claim, Settings):
            self._claim = None
        if trace and trace.end is None:
            trace.append(events.End("cancelled", trace.text))
        if trace is self._playback.trace:
            self._playback.notice_growth()
        self.changed.emit()
        return trace

    def run(self) -> None:
        self.start(self._setup.settings)

    def follow_files(self) -> None:
        """Makes the run on show again if the user has saved its rule file or drafter file."""
        rerun = self._rerun
        if rerun and rerun.is_due(self._setup.chosen, None if self._away else self._playback.trace):
            self.start(rerun.settings)

    # A chat

    @property
    def in_chat(self) -> bool:
        """Whether what is typed next is more likely a reply than a new chat."""
        return bool(self._playback.trace.header.settings.history) and not self._setup.has_chat

    def _system_for(self, trace: Trace) -> str:
        """The field's system message. An empty field leaves a chat its own, unless the user has emptied it."""
        typed = self._setup.chosen.system
        return typed if typed or trace.header.run_id in self._typed_systems else trace.header.settings.system

    def reply(self) -> None:
        """Sends what is typed as a reply to the run on show. It stays in the box until its own answer has begun."""
        trace = self._playback.trace
        typed = self._setup.settings

        def clear_box() -> None:
            if self._setup.chosen.prompt == typed.prompt:
                self._setup.start_chat("")

        chat = {"history": conversation(trace), "after_prompt": (), "tools": trace.header.settings.tools}
        self.start(replace(typed, **chat, system=self._system_for(trace), raw=False), on_first_token=clear_box)

    def edit_message(self) -> None:
        trace = self._playback.trace
        self._setup.set(**trace.header.settings.chat_values, system=self._system_for(trace))
        self._setup.prompt_wanted.emit()

    def original_of(self, trace: Trace) -> Trace:
        """The run that a replay was made of, if it is open, and otherwise the trace itself."""
        replayed = trace.header.replayed
        return next((run for run in self._runs.open if replayed and run.header.run_id == replayed.run_id), trace)

    def regenerate(self) -> None:
        trace = self.original_of(self._playback.trace)
        recorded = as_made(trace.header)
        settings = self._setup.settings
        if (settings.server, settings.target.strip()) == (recorded.server, recorded.target.strip()):
            settings = replace(settings, backend=recorded.backend)
        seed = settings.seed if settings.greedy else (recorded.seed + 1) % (MAX_SEED + 1)
        settings = replace(settings, **recorded.chat_values, system=self._system_for(trace), seed=seed)
        self.start(settings, in_place_of=trace)

    # What if

    def can_branch(self) -> bool:
        trace = self._playback.trace
        header = trace.header
        is_ours = not (header.settings.server or header.replayed or header.withheld)
        return trace.first_choice is not None and is_ours and not self._jobs.busy

    def branch_settings(self) -> Settings:
        """The settings for a branch of the run on show, with its kind of drafter.

        Only the user chooses a file to run or a draft model.
        """
        recorded = as_made(self._playback.trace.header)
        settings = branch_settings(recorded, self._setup.settings)
        if recorded.drafter in DRAFTERS and not DRAFTERS[recorded.drafter].runs_user_code:
            settings = replace(settings, **{name: getattr(recorded, name) for name in _DRAFTING})
        settings = replace(settings, draft_model=settings.draft_model or bundled_draft_for(settings.target))
        return with_drafter(settings, settings.drafter)

    def what_if(self, guess: str = "", settings: Settings | None = None, round_index: int | None = None) -> None:
        index = max(0, self._playback.frame.round_index) if round_index is None else round_index
        self.start(settings or self.branch_settings(), Branch.at(self._playback.trace, index, guess))

    def replace_guess(self, ref: TokenRef, text: str) -> None:
        trace = self._playback.trace
        after = trace.rounds[ref.round].guesses[ref.slot].parent
        self.start(self.branch_settings(), Branch.at(trace, ref.round, text, after))
