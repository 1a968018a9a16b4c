"""Everything that the window shows and can do. Widgets observe these parts and call them."""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec.structs import replace
from psygnal import Signal

from app.analysis.explanation import explain
from app.analysis.labels import counted
from app.analysis.view_info import ViewInfo
from app.drafters.model import DRAFTER as DRAFT_MODEL
from app.errors import DraftscopeError
from app.lessons.archive import find_lessons, import_archive
from app.lessons.lesson import is_lesson_file, own_lessons_folder
from app.library import store, upkeep
from app.library.entries import run_name
from app.library.recordings import OPENING, TITLES, recording_path
from app.library.retention import Retention
from app.servers.address import parse_address, public_address
from app.session.chores import Chores
from app.session.comparison import Comparison
from app.session.installation import Installation
from app.session.jobs import Jobs
from app.session.lab import TOPICS, Lab
from app.session.layout import INSPECTOR, Layout, Page
from app.session.lesson_editor import LessonEditor
from app.session.lesson_player import LessonPlayer
from app.session.library import Library
from app.session.looks import Looks
from app.session.notices import Message, Notices
from app.session.playback import Playback
from app.session.preloading import Preloader
from app.session.relay import Relay
from app.session.runner import Runner
from app.session.runs import Runs
from app.session.setup import Setup
from app.session.speaker import Speaker
from app.session.step_capture import StepCapture
from app.settings.preferences import Place, PreferencesFile, load_preferences
from app.settings.presets import default_preset
from app.settings.prompts import read_conversation
from app.storage.privacy import make_private
from app.trace.file import load_trace
from app.trace.rounds import TokenRef
from app.trace.trace import Trace


class Session:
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
        self.lab = Lab(self.setup, self.jobs, notices)
        self.library = Library(self.runs, self.comparison, self.lab, layout, self.chores, notices)
        self.retention = Retention()
        self.lesson = LessonPlayer(playback, layout, self.comparison, self.lab, notices)
        capture = StepCapture(playback, layout, self.comparison, self.lab, self.runner)
        self.editor = LessonEditor(self.lesson, capture, layout, notices)
        self.speaker = Speaker(self.lesson, layout)
        self.relay = Relay(self.runs, playback, layout, notices)
        self.installation = Installation(self.jobs, notices)
        self.preloader = Preloader(self.setup, self.jobs, playback, self._may_preload)
        self.looks = Looks(preferences)
        self.marked_text = ""  # what has been dragged over in the text
        self._inspected: TokenRef | None = None
        self._unseen: tuple[Trace, Message | None] | None = None  # a run that has ended, and the offer to show it
        self._preferences_failed = False

        self.runs.showing.connect(self.runner.release_stage)
        self.runs.showing.connect(self.lesson.finish)
        for signal in (layout.changed, self.lesson.changed, self.runs.changed):
            signal.connect(self._follow_user)
        self.runner.ended_unseen.connect(self._offer_run)
        self.runner.starting.connect(self._clear_stage)
        playback.state_changed.connect(self._inspect_selection)
        self.jobs.changed.connect(self._follow_jobs)
        parts = (notices, layout, self.setup, self.jobs, self.runs, self.runner, self.lab, self.library, self.lesson)
        others = (playback.state_changed, playback.grown, self.library.selection_changed, self.relay.jobs.changed)
        for signal in (*(part.changed for part in (*parts, self.editor, self.speaker)), *others):
            signal.connect(self._announce)

        playback.animated = not preferences.reduce_motion
        playback.set_pace(preferences.pace)
        self.runs.add(opening, recording_path(OPENING))
        self.runs.show(opening, 1, play=True)
        self._gather_settings()
        self._preferences_file = PreferencesFile(preferences)

    def _announce(self) -> None:
        self.changed.emit()

    @property
    def all_jobs(self) -> tuple[Jobs, ...]:
        return self.jobs, self.relay.jobs, self.installation.jobs

    def _may_preload(self) -> bool:
        """Not while the relay times a server, which may be on this machine."""
        return self.installation.state == "ready" and not self.relay.jobs.busy

    def _clear_stage(self) -> None:
        self.show_page("watch")

    def _follow_user(self) -> None:
        self.runner.set_away(self.layout.now.page != "watch" or self.lesson.active)
        if self._unseen and self.on_stage() and self.playback.trace is self._unseen[0]:
            offer, self._unseen = self._unseen[1], None
            if self.notices.current is offer:
                self.notices.dismiss()

    def _offer_run(self, trace: Trace) -> None:
        """Never in front of an audience, or in place of a question or an error."""
        current = self.notices.current
        stopped = trace.end is not None and trace.end.stop == "cancelled"
        if not (stopped or self.layout.now.presenting or (current and (current.offer or current.is_error))):
            self.notices.offer("Your run has finished.", "Show it", lambda: self.runs.show(trace, 0, play=True))
            self._unseen = (trace, self.notices.current)

    def _inspect_selection(self) -> None:
        selection = self.playback.scene.selection
        if selection and selection != self._inspected and INSPECTOR in self.layout.views:
            self.layout.set(side=INSPECTOR)
        self._inspected = selection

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
                self._return_to(self.preferences.place)
            if interrupted := store.take_interrupted():
                runs = counted(len(interrupted), "unfinished run")
                message = f"Draftscope didn't close properly last time. The library has its {runs}."
                self.notices.offer(message, "Open", lambda: self.library.open_run(interrupted[-1]))
            elif not self.preferences.tour_offered:
                self.preferences.tour_offered = True
                message = "New to speculative decoding? The tour answers it in five steps, and needs no download."
                self.notices.offer(message, "Take the tour", self.lesson.start_tour)

    def _return_to(self, place: Place) -> None:
        with suppress(DraftscopeError):  # it may have been deleted since
            trace = self.runs.load(recording_path(place.run) if place.run in TITLES else Path(place.run))
            self.runs.show(trace, place.step)
        views = {"picture": place.picture, "side": place.side}
        known = {role: name for role, name in views.items() if name in self.layout.named(role)}
        maximized = place.maximized if place.maximized in self.layout.views else ""
        self.layout.set(drawer_open=place.drawer_open, maximized=maximized, **known)
        self.lab.show(place.lab_topic if place.lab_topic in TOPICS else self.lab.topic)
        if place.page == "lab" or place.page == "runs":
            self.show_page("lab" if place.page == "lab" else "runs")
        if place.lessons and all(Path(path).is_file() for path in place.lessons):
            self.lesson.open([Path(path) for path in place.lessons])
            if self.lesson.active:
                self.lesson.go(place.lesson_step)

    def _gather_settings(self) -> None:
        preferences, chosen = self.preferences, self.setup.chosen
        preferences.settings = replace(chosen, server=chosen.server and public_address(chosen.server))
        preferences.baseline = self.setup.race
        preferences.pace = self.playback.pace
        preferences.reduce_motion = not self.playback.animated

    def _place(self) -> Place:
        now, lesson, frame = self.layout.now, self.lesson, self.lesson.own_scene.frame
        source = self.runs.sources.get(frame.trace, recording_path(OPENING))
        return Place(
            run=source.stem if self.runs.is_recording(frame.trace) else str(source.resolve()),
            step=frame.step if lesson.active else self.playback.cursor,
            page="watch" if lesson.active else now.page,
            picture=now.picture,
            side=now.side,
            maximized=now.maximized,
            drawer_open=now.drawer_open,
            lab_topic=self.lab.topic,
            lessons=() if lesson.previewing else tuple(str(each.path) for each in lesson.lessons),
            lesson_step=lesson.place,
        )

    def sync(self) -> None:
        """Stores the preferences that have changed, and takes in others' edits. The window calls this on a timer."""
        self._gather_settings()
        if not self.playback.playing:  # or every step would be a write
            self.preferences.place = self._place()
        try:
            self._preferences_file.save()
        except DraftscopeError as error:
            if not self._preferences_failed and self.notices.current is None:
                self._preferences_failed = True
                self.notices.tell(f"{error} Your settings won't be remembered.")
        self.editor.follow_file()
        self._clear_expired_chats()

    def _clear_expired_chats(self) -> None:
        if days := self.retention.due():
            self.library.clear_watched(days)

    def unsaved_work(self) -> list[str]:
        """What closing now would lose, after one more try to save it."""
        work = [f"the run “{run_name(trace.header)}”" for trace in self.runs.unsaved]
        if not self.editor.save() and self.editor.would_lose_changes:
            work.insert(0, f"your latest changes to the lesson “{self.editor.edited.title}”")
        return work

    def close(self) -> None:
        self.preloader.enabled = False
        self.preloader.stop()
        for jobs in self.all_jobs:
            jobs.stop()
        self.jobs.abandon()  # so that the lab keeps what it has measured
        self.editor.close()
        self.playback.set_playing(False)
        self.sync()
        self.lesson.finish()
        self.chores.finish()

    def show_page(self, page: Page) -> None:
        self.lesson.finish()
        if page != "watch":
            self.playback.set_playing(False)
        if page == "runs":
            self.library.refresh()
        if page == "compare":
            self.comparison.compare_with_latest(self.playback.trace)
        self.layout.set(page=page)

    def on_stage(self) -> bool:
        """Whether a run is on show."""
        return self.layout.now.page == "watch" and self.runner.awaited is None

    def run(self) -> None:
        if self.layout.now.page == "lab":
            self.lab.run()
        else:
            self.runner.run()

    def keep_waiting_run(self) -> bool:
        """Before a restart. Whether Run, pressed afterwards, starts what is waiting now."""
        if self.runner.awaited and self.runner.is_new_run:
            self.setup.replace_all(self.runner.awaited)
            return True
        return self.jobs.busy and self.runner.awaited is None and self.layout.now.page == "lab"

    def catch_up(self) -> None:
        if self.runner.live:
            self.runs.show(self.runner.live)
            self.playback.catch_up()

    def connect_server(self, address: str, api_key: str) -> None:
        with self.notices.reporting():
            parse_address(address.strip(), api_key)
            self.setup.api_key = api_key
            self.setup.set(server=address.strip())

    def open_conversation(self, path: Path) -> None:
        with self.notices.reporting():
            conversation = read_conversation(path)
            self.show_page("watch")
            self.setup.take_conversation(conversation)

    def open_lesson(self, path: Path) -> None:
        with self.notices.reporting():
            if path.suffix.lower() == ".zip":
                self.lesson.open(import_archive(path))
            else:
                self.lesson.play(find_lessons(str(path)))

    def open_dropped(self, path: Path) -> None:
        """A model, a lesson, a conversation or a run."""
        suffix = path.suffix.lower()
        if suffix == ".gguf" or (path / "config.json").is_file():
            draft = partial(
                self.setup.set, target=self.setup.chosen.target, drafter=DRAFT_MODEL.name, draft_model=str(path)
            )
            self.setup.set(server="", target=str(path))
            self.notices.offer(f"{path.name} is now the target.", "Use it as the draft model instead", draft)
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
        self.playback.move(lambda frame: frame.step)

    def turn(self, offset: int) -> None:
        """A clicker turns a lesson's pages, and otherwise steps through the run."""
        if self.lesson.active:
            self.lesson.turn(offset)
        else:
            self.playback.move(lambda frame: frame.step + offset)

    def escape(self) -> None:
        """Leaves the innermost thing that there is to leave."""
        now = self.layout.now
        if now.maximized:
            self.layout.set(maximized="")
        elif now.presenting:
            self.layout.set(presenting=False)
        elif self.lesson.active:
            self.lesson.finish()
        else:
            self.notices.dismiss()
            self.playback.set_options(selection=None)
            self.layout.set(page="watch", drawer_open=False)

    @property
    def selected_text(self) -> str:
        frame, selection = self.playback.frame, self.playback.scene.selection
        if self.marked_text or selection is None:
            return self.marked_text
        return frame.trace.pieces.get(explain(frame, selection).token, b"").decode(errors="replace")
