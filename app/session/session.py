"""Everything that the window shows and can do. Widgets observe these parts and call them."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from msgspec.structs import replace
from psygnal import Signal

from draftscope.app.analysis.explanation import explain
from draftscope.app.analysis.labels import counted
from draftscope.app.analysis.view_info import ViewInfo
from draftscope.app.drafters.model import DRAFTER as DRAFT_MODEL
from draftscope.app.exercises.registry import EXERCISES
from draftscope.app.lessons.archive import find_lessons, import_archive
from draftscope.app.lessons.lesson import is_lesson_file, own_lessons_folder
from draftscope.app.library import store, upkeep
from draftscope.app.library.entries import run_name
from draftscope.app.library.recordings import OPENING, recording_path
from draftscope.app.library.retention import Retention
from draftscope.app.session.chores import Chores
from draftscope.app.session.class_prompt import ClassPrompt
from draftscope.app.session.comparison import Comparison
from draftscope.app.session.connection import Connection
from draftscope.app.session.exercising import Exercising
from draftscope.app.session.head_start import HeadStart
from draftscope.app.session.installation import Installation
from draftscope.app.session.jobs.jobs import Jobs
from draftscope.app.session.lab import Lab
from draftscope.app.session.layout import INSPECTOR, Layout, Page
from draftscope.app.session.lesson_editor import LessonEditor
from draftscope.app.session.lesson_player import LessonPlayer
from draftscope.app.session.library import Library
from draftscope.app.session.looks import Looks
from draftscope.app.session.notices import Notice, Notices
from draftscope.app.session.playback import Playback
from draftscope.app.session.preloading import Preloader
from draftscope.app.session.relay import Watching
from draftscope.app.session.remembering import Remembering
from draftscope.app.session.replaying import Replaying
from draftscope.app.session.runner import Runner
from draftscope.app.session.runs import Runs
from draftscope.app.session.setup import Setup
from draftscope.app.session.speaker import Speaker
from draftscope.app.session.step_capture import StepCapture
from draftscope.app.settings.preferences import load_preferences
from draftscope.app.settings.presets import default_preset
from draftscope.app.settings.prompts.archives import is_chat_export
from draftscope.app.storage.privacy import make_private
from draftscope.app.trace.conversation import begins_as_trace, conversation_at
from draftscope.app.trace.cursor import Frame
from draftscope.app.trace.file import load_trace
from draftscope.app.trace.rounds import TokenRef
from draftscope.app.trace.trace import Trace


class Session:
    """All of the window's state, without Qt."""

    changed = Signal()  # anything that may enable or disable an action

    def __init__(self, views: Iterable[ViewInfo]) -> None:
        self.preferences = preferences = load_preferences()
        opening = load_trace(recording_path(OPENING))
        first_settings = replace(default_preset().settings, prompt=opening.header.settings.prompt)

        self.notices = notices = Notices()
        self.layout = layout = Layout(views)
        self.playback = playback = Playback(opening)
        self.setup = Setup(preferences.settings or first_settings, preferences.baseline, preferences.model_folders)
        self.jobs = Jobs(notices)
        self.chores = Chores(notices)
        self.runs = Runs(playback, layout, self.chores, notices, preferences)
        self.runner = Runner(self.setup, self.jobs, self.runs, playback, notices)
        self.comparison = Comparison(self.runs, self.runner, layout)
        self.lab = Lab(self.setup, playback, self.jobs, notices)
        self.replaying = Replaying(self.setup, self.jobs, self.runner, self.runs, playback, self.lab, layout, notices)
        self.library = Library(self.runs, self.comparison, self.lab, layout, self.chores, notices)
        self.retention = Retention()
        self.lesson = LessonPlayer(playback, layout, self.comparison, self.lab, notices)
        capture = StepCapture(playback, layout, self.comparison, self.lab, self.runner)
        self.editor = LessonEditor(self.lesson, capture, layout, notices)
        self.speaker = Speaker(self.lesson, layout)
        self.class_prompt = ClassPrompt(self.lesson, playback, layout, self.runner, self.jobs, notices)
        self.exercise = Exercising(self.setup, self.jobs, self.runner, self.runs, playback, layout, notices)
        self.connection = Connection(self.setup, notices)
        self.relay = Watching(self.runs, playback, layout, notices, self.chores)
        self.installation = Installation(self.jobs, notices)
        self.preloader = Preloader(self.setup, self.jobs, playback, self._may_preload)
        self.head_start = HeadStart(self.setup, self.jobs, notices, self._may_work_ahead)
        self.looks = Looks(preferences)
        self.marked_text = ""  # what has been dragged over in the text
        self._inspected: TokenRef | None = None
        self._unseen: tuple[Trace, Notice | None] | None = None  # a run that has ended, and the offer to show it

        self.runs.showing.connect(self.runner.release_stage)
        self.runs.showing.connect(self._free_stage)
        for signal in (layout.changed, self.lesson.changed, self.class_prompt.changed, self.runs.changed):
            signal.connect(self._follow_user)
        self.runner.ended_unseen.connect(self._offer_run)
        self.runner.starting.connect(self._clear_stage)
        playback.state_changed.connect(self._inspect_selection)
        self.jobs.changed.connect(self._follow_jobs)
        for signal in (self.changed, self.installation.changed):
            signal.connect(self.head_start.consider)
        parts = (notices, layout, self.setup, self.jobs, self.runs, self.runner, self.lab, self.library, self.lesson)
        others = (playback.state_changed, playback.grown, self.library.selection_changed, self.relay.jobs.changed)
        teaching = (self.editor, self.speaker, self.class_prompt, self.exercise)
        for signal in (*(part.changed for part in (*parts, *teaching, self.lab.forecasting)), *others):
            signal.connect(self._announce)

        playback.animated = not preferences.reduce_motion
        playback.set_pace(preferences.pace)
        self.runs.add(opening, recording_path(OPENING))
        self.runs.show(opening, 1, play=True)
        self._remembering = Remembering(
            preferences, self.setup, playback, self.runs, layout, self.lab, self.lesson, notices
        )

    def _announce(self) -> None:
        self.changed.emit()

    @property
    def all_jobs(self) -> tuple[Jobs, ...]:
        parts = (self, self.relay, self.installation, self.exercise, self.lab.forecasting, self.head_start)
        return tuple(part.jobs for part in parts)

    def _may_preload(self) -> bool:
        """Whether models may load now. Not while the relay times a server, which may be on this machine."""
        return self.installation.state == "ready" and not self.relay.jobs.busy

    def _may_work_ahead(self) -> bool:
        """Whether a child may compile now. Unlike this process, it can import torch before a restart."""
        installed = self.installation.state in ("ready", "needs a restart")
        return installed and not (self.relay.jobs.busy or self.lab.forecasting.jobs.busy)

    def _clear_stage(self) -> None:
        self.show_page("watch")

    def _free_stage(self) -> None:
        """Closes the lesson, unless it only waits for a prompt from the class."""
        if self.class_prompt.open and self.lesson.active:
            self.class_prompt.take_stage()
        else:
            self.lesson.finish()

    @property
    def lesson_has_stage(self) -> bool:
        return self.lesson.active and not self.class_prompt.has_stage

    def _follow_user(self) -> None:
        self.playback.shows_lines = self.layout.shows_code
        self.runner.set_away(self.layout.now.page != "watch" or self.lesson_has_stage)
        if self._unseen and self.on_stage() and self.playback.trace is self._unseen[0]:
            offer = self._unseen[1]
            self._unseen = None
            if self.notices.current is offer:
                self.notices.dismiss()

    def _offer_run(self, trace: Trace) -> None:
        """Offers to show a finished run, but never in front of an audience, or in place of a question or an error."""
        current = self.notices.current
        stopped = trace.end is not None and trace.end.stop == "cancelled"
        if not (stopped or self.layout.now.presenting or (current and (current.offer or current.is_error))):
            self.notices.offer("Your run has finished.", "Show it", lambda: self.runs.show(trace, 0, play=True))
            self._unseen = (trace, self.notices.current)

    def _inspect_selection(self) -> None:
        selection = self.playback.scene.selection
        is_new = selection and selection != self._inspected
        self._inspected = selection
        if is_new and self.exercise.on_page:
            self.layout.show_view(INSPECTOR)
        elif is_new and INSPECTOR in self.layout.views:
            self.layout.set(side=INSPECTOR)

    def _follow_jobs(self) -> None:
        if self.layout.now.page == "runs":
            self.library.refresh()

    def greet(self) -> None:
        """Goes back to where the last session was left, and says what there is to say."""
        self.chores.add(upkeep.adopting_older_runs())
        self.chores.add(upkeep.closing_to_others())
        make_private(own_lessons_folder())
        self._clear_expired_chats()
        with self.notices.reporting():
            if self.preferences.place:
                self._remembering.return_to(self.preferences.place, self.show_page)
                if self.preferences.place.page == "exercise" and self.preferences.exercise in EXERCISES:
                    self.open_exercise(self.preferences.exercise)
            if interrupted := store.take_interrupted():
                runs = counted(len(interrupted), "unfinished run")
                message = f"Draftscope didn't close properly last time. The library has its {runs}."
                self.notices.offer(message, "Open", lambda: self.library.open_run(interrupted[-1]))
            elif not self.preferences.tour_offered:
                self.preferences.tour_offered = True
                message = "New to speculative decoding? The tour shows why it is faster, and needs no download."
                self.notices.offer(message, "Take the tour", self.lesson.start_tour)

    def sync(self) -> None:
        """Stores the preferences that have changed, and takes in others' edits. The window calls this on a timer."""
        self._remembering.save()
        self.editor.follow_file()
        self.runner.follow_files()
        self._clear_expired_chats()

    def _clear_expired_chats(self) -> None:
        if days := self.retention.due():
            self.library.clear_watched(days)

    def unsaved_work(self) -> list[str]:
        """What closing now would lose, after one more try to save it."""
        work = [f"the run “{run_name(trace.header)}”" for trace in self.runs.unsaved]
        if not self.editor.save() and self.editor.would_lose_changes:
            work.insert(0, f"your latest changes to the lesson “{self.editor.edited.title}”")
        self.exercise.try_to_save()
        if self.exercise.would_lose_changes:
            work.insert(0, f"your latest changes to {self.exercise.file.path.name}")
        return work

    def close(self) -> None:
        self.runner.set_away(True)  # so that a file which was saved just now starts nothing
        self.head_start.set_enabled(False)
        self.preloader.enabled = False
        self.preloader.stop()
        for jobs in self.all_jobs:
            jobs.stop()
        self.jobs.abandon()  # so that the lab keeps what it has measured
        self.editor.close()
        self.exercise.try_to_save()
        self.playback.set_playing(False)
        self.sync()
        self.lesson.finish()
        self.chores.finish()

    def show_page(self, page: Page) -> None:
        self._free_stage()
        if page != "watch":
            self.playback.set_playing(False)
        if page == "runs":
            self.library.refresh()
        if page == "compare":
            self.comparison.compare_with_latest(self.playback.trace)
        self.layout.set(page=page)

    def open_exercise(self, name: str) -> None:
        if self.exercise.open(name):
            self.preferences.exercise = name
            self.editor.close()
            self.show_page("exercise")

    def on_stage(self) -> bool:
        """Whether a run is on show."""
        now = self.layout.now
        if now.page == "exercise":
            return bool(self.layout.shown) and self.exercise.trace is self.playback.trace
        return now.page == "watch" and now.dictated != () and self.runner.awaited is None

    @property
    def runs_the_lab(self) -> bool:
        """Whether Run starts the lab's experiment, and not the prompt."""
        return self.layout.now.page == "lab" and not self.class_prompt.open

    def try_a_prompt(self) -> None:
        """Lets the user type a prompt. In a presentation it is the class's, and any lesson waits for it."""
        if self.layout.now.presenting:
            self.class_prompt.ask()
        else:
            self.lesson.finish()
        self.setup.prompt_wanted.emit()

    def run(self) -> None:
        if self.runs_the_lab:
            self.lab.run()
        elif self.exercise.on_page:
            self.exercise.save_and_check()
        else:
            self.runner.run()

    def stop(self) -> None:
        self.jobs.stop()
        self.exercise.jobs.stop()
        self.lab.forecasting.jobs.stop()

    def keep_waiting_run(self) -> bool:
        """Keeps a waiting run's settings for after a restart. Says whether Run will then start what is waiting now."""
        if self.runner.awaited and self.runner.is_new_run:
            self.setup.replace_all(self.runner.awaited)
            return True
        return self.jobs.busy and self.runner.awaited is None and self.layout.now.page == "lab"

    def catch_up(self) -> None:
        if self.runner.live:
            self.runs.show(self.runner.live)
            self.playback.catch_up()

    def open_conversation(self, path: Path) -> None:
        with self.notices.reporting():
            conversation = conversation_at(path)
            self.show_page("watch")
            self.setup.take_conversation(conversation)

    def open_lesson(self, path: Path) -> None:
        with self.notices.reporting():
            if path.suffix.lower() == ".zip":
                self.lesson.open(import_archive(path))
            else:
                self.lesson.play(find_lessons(str(path)))

    def open_dropped(self, path: Path) -> None:
        """Opens a dropped model, lesson, conversation or run."""
        suffix = path.suffix.lower()
        if suffix == ".gguf" or (path / "config.json").is_file():
            draft = partial(
                self.setup.set, target=self.setup.chosen.target, drafter=DRAFT_MODEL.name, draft_model=str(path)
            )
            self.setup.set(server="", target=str(path))
            self.notices.offer(f"{path.name} is now the target.", "Use it as the draft model instead", draft)
        elif is_chat_export(path) or (suffix == ".jsonl" and not begins_as_trace(path)):
            self.open_conversation(path)
        elif suffix == ".zip" or path.is_dir() or (suffix == ".json" and is_lesson_file(path)):
            self.open_lesson(path)
        elif suffix == ".json":
            self.open_conversation(path)
        else:
            self.runs.open_file(path)

    def toggle_playing(self) -> None:
        if self.layout.now.page == "compare":
            self.comparison.toggled.emit()
        else:
            self.playback.toggle()

    def toggle_motion(self) -> None:
        self.playback.animated = not self.playback.animated
        self.playback.move(lambda frame: frame)

    def step_forward(self, frame: Frame) -> int | Frame:
        """Where one step leads: to the next phase, or beside the code to the next guess or line."""
        return frame.next_line() if self.layout.shows_code else frame.next_phase()

    def step_back(self, frame: Frame) -> int | Frame:
        return frame.previous_line() if self.layout.shows_code else frame.previous_phase()

    def turn(self, offset: int) -> None:
        """Follows a clicker: turns a lesson's pages, and otherwise steps through the run.

        Past either end of a run from the class, it returns to the lesson.
        """
        frame = self.playback.frame
        is_over = not self.on_stage() or (frame.at_end if offset > 0 else frame.step == 0)
        if self.class_prompt.open and self.lesson.active and (self.lesson_has_stage or is_over):
            if self.runner.awaited is None:  # a press while the models load is only impatience
                self.class_prompt.go_back()
        elif self.lesson_has_stage:
            self.lesson.turn(offset)
        else:
            self.playback.move(self.step_forward if offset > 0 else self.step_back)

    def escape(self) -> None:
        """Leaves the innermost thing that there is to leave."""
        now = self.layout.now
        if self.class_prompt.open:
            self.class_prompt.go_back()
        elif now.maximized:
            self.layout.set(maximized="")
        elif now.presenting:
            self.layout.set(presenting=False)
        elif self.lesson.active:
            self.lesson.finish()
        elif self.exercise.on_page:  # it stays, since some editors make a habit of this key
            self.notices.dismiss()
        else:
            self.notices.dismiss()
            self.playback.set_options(selection=None)
            self.layout.set(page="watch", drawer_open=False)

    @property
    def selected_text(self) -> str:
        frame = self.playback.frame
        selection = self.playback.scene.selection
        if self.marked_text or selection is None:
            return self.marked_text
        return frame.trace.pieces.get(explain(frame, selection).token, b"").decode(errors="replace")
