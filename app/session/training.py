"""The lab's page for training a head: what is chosen, the job in progress, its curves and its card."""

import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec.structs import replace
from psygnal import Signal

from draftscope.app.decoding.model import ModelSpec
from draftscope.app.drafters.eagle3 import EAGLE3
from draftscope.app.drafters.registry import DRAFTERS
from draftscope.app.engine.options import check_options
from draftscope.app.errors import BadInputError, Cancelled, DraftscopeError
from draftscope.app.exports.titles import file_stem
from draftscope.app.library import index, store
from draftscope.app.models.learned.card import HeadCard, read_card
from draftscope.app.progress import Stage
from draftscope.app.session.jobs.job import Job, JobContext, Needs
from draftscope.app.session.jobs.jobs import Jobs
from draftscope.app.session.notices import Notices
from draftscope.app.session.setup import Setup
from draftscope.app.settings.declaration import check_range
from draftscope.app.settings.prompts import Prompt, benchmark_prompts, read_prompts
from draftscope.app.storage.files import MEGABYTE, read_text, write_atomically
from draftscope.app.storage.paths import cache_folder, data_folder
from draftscope.app.training.curves import TrainingPoint, read_curves
from draftscope.app.training.request import HEAD_LABELS, MINUTES_LIMITS, TrainingJob
from draftscope.app.tuning.prompts import prompts_at

TextSource = Literal["templated", "library", "file"]

_WAIT_SECONDS = 0.1


class Choices(msgspec.Struct, frozen=True):
    """What the user has chosen for a job. It is kept with the saved work, so that a job can resume after a restart."""

    kind: str = EAGLE3
    minutes: float = 60
    source: TextSource = "templated"
    prompts_file: str = ""

    def __post_init__(self) -> None:
        if self.kind not in HEAD_LABELS:
            raise ValueError(f"No head of the kind {self.kind!r} can be trained.")


class _Eagle3Config(msgspec.Struct):
    draftscope: HeadCard


def _finished_card(folder: Path) -> HeadCard:
    """An EAGLE-3 head has the standard layout, so its card is inside its config."""
    if (config := folder / "config.json").is_file():
        return msgspec.json.decode(read_text(config, MEGABYTE, "config"), type=_Eagle3Config).draftscope
    return read_card(folder)


def _choices_path(folder: Path) -> Path:
    return folder / "work" / "choices.json"


def _keep_choices(folder: Path, choices: Choices) -> None:
    with suppress(DraftscopeError, OSError):  # without them, the user chooses again
        if (folder / "work").is_dir():
            write_atomically(_choices_path(folder), msgspec.json.encode(choices))


def library_chats() -> list[Prompt]:
    """The library's chats, each once.

    The benchmark's prompts are left out, so that it still measures a head on text that is new to it.
    """
    prompts = list[Prompt]()
    for entry in sorted(index.listed(), key=lambda entry: (entry.created, entry.id), reverse=True):
        with suppress(DraftscopeError):  # the library's own page shows a run as damaged
            prompts += prompts_at(store.run_path(entry.id)) if entry.kind == "run" else ()
    benchmark = {prompt.text for prompt in benchmark_prompts()}
    if chats := [prompt for prompt in dict.fromkeys(prompts) if prompt.text not in benchmark]:
        return chats
    raise BadInputError("The library holds no chats of your own yet. Run some prompts, or choose another text.")


def _write_library_chats(path: Path) -> None:
    chats = (prompt.conversation.as_openai() for prompt in library_chats())
    data = b"".join(msgspec.json.encode(chat) + b"\n" for chat in chats)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, data, private=True)


class Training:
    changed = Signal()
    advanced = Signal()  # the curves have new points

    def __init__(self, setup: Setup, jobs: Jobs, notices: Notices) -> None:
        self._setup = setup
        self._jobs = jobs
        self._notices = notices
        self.choices = Choices()
        self.points: list[TrainingPoint] = []
        self.card: HeadCard | None = None  # of the finished head in the folder
        self.has_saved_work = False
        self.job: TrainingJob | None = None  # the one that is running
        self._chosen_folder: Path | None = None
        self._shown_folder: Path | None = None
        self._folder_in_use = threading.Lock()
        setup.changed.connect(self._follow_target)

    @property
    def target(self) -> str:
        return self.job.target.name if self.job else self._setup.settings.target.strip()

    @property
    def folder(self) -> Path:
        """The head's folder. Unless one is chosen, each target and kind has its own."""
        if self.job:
            return self.job.out
        return self._chosen_folder or data_folder() / "heads" / file_stem(Path(self.target).name, self.choices.kind)

    def look_in_folder(self) -> None:
        """Shows the job that the folder holds, if any."""
        if self.job:
            return
        folder = self.folder
        self.card = None
        self.has_saved_work = False
        if folder != self._shown_folder:
            with suppress(OSError, msgspec.DecodeError, UnicodeError):
                self.choices = msgspec.json.decode(_choices_path(folder).read_bytes(), type=Choices)
        with suppress(
            DraftscopeError, OSError, msgspec.DecodeError
        ):  # starting the job says what is wrong with the folder
            self.has_saved_work = (folder / "work").is_dir()
            self.card = _finished_card(folder)
        self._shown_folder = folder
        self.points = read_curves(folder)
        self.changed.emit()

    def _follow_target(self) -> None:
        if self._shown_folder and self.folder != self._shown_folder:
            self.look_in_folder()

    def choose(self, **choices: Any) -> None:
        self.choices = replace(self.choices, **choices)
        self._follow_target()
        self.changed.emit()

    def choose_folder(self, folder: Path | None) -> None:
        self._chosen_folder = folder.absolute() if folder else None
        self.look_in_folder()

    def choose_prompts(self, path: Path) -> None:
        with self._notices.reporting():
            read_prompts(path)
            self.choices = replace(self.choices, source="file", prompts_file=str(path.absolute()))
        self.changed.emit()

    def _work(self, job: TrainingJob, choices: Choices, context: JobContext) -> Iterator[TrainingPoint]:
        while not self._folder_in_use.acquire(timeout=_WAIT_SECONDS):
            context.monitor.report("Waiting for the job that was stopped to save its work", stage=Stage.WAITING)
        try:
            if choices.source == "library" and job.prompts:
                _write_library_chats(job.prompts)
            context.engine().models.close()  # training needs the memory, and may replace a head that is loaded
            from draftscope.app.training.job import training_steps

            yield from (step for step in training_steps(job, context.monitor) if isinstance(step, TrainingPoint))
            _keep_choices(job.out, choices)
        except Cancelled:
            _keep_choices(job.out, choices)
            raise
        finally:
            if choices.source == "library" and job.prompts:
                with suppress(OSError):
                    job.prompts.unlink()  # or the copy would outlive chats that are deleted
            self._folder_in_use.release()

    def _new_job(self) -> TrainingJob:
        settings = self._setup.settings
        choices = self.choices
        if settings.server:
            raise BadInputError("A head is trained on a model's own weights. Choose a model in place of the server.")
        check_options(settings.without_guesses())
        check_range("minutes", choices.minutes, *MINUTES_LIMITS)
        prompts = {"file": Path(choices.prompts_file), "library": cache_folder() / "library-chats.jsonl"}
        target = ModelSpec(self.target, settings.device, settings.kernels)
        job = TrainingJob(target, self.folder, choices.minutes, prompts=prompts.get(choices.source), kind=choices.kind)
        job.check()
        return job

    def start(self) -> None:
        """Starts the job, or resumes it if the folder holds saved work."""
        with self._notices.reporting():
            job = self._new_job()

            def begin() -> None:
                self.job = job
                self.card = None
                self.changed.emit()

            self._notices.dismiss()
            needs = Needs(self._setup.settings.without_guesses())
            self._jobs.start(Job(partial(self._work, job, self.choices), self._add_points, self._finish, begin, needs))

    def _add_points(self, fresh: list[TrainingPoint]) -> None:
        if self.points and fresh[0].step <= self.points[-1].step:  # it resumed from an earlier checkpoint
            self.points = [point for point in self.points if point.step < fresh[0].step]
        self.points += fresh
        self.advanced.emit()

    def _finish(self) -> None:
        points = self.points
        self.job = None
        self.look_in_folder()
        if self._folder_in_use.locked():  # it was stopped, and hasn't saved its curves yet
            self.points = points
            self.changed.emit()

    def use_head(self) -> None:
        """Makes the finished head and its target the models of the next run."""
        assert self.card is not None
        kind = DRAFTERS[self.card.kind]
        assert kind.chosen_by is not None
        head = {kind.chosen_by.name: str(self.folder), "draft_int8": self._setup.chosen.draft_int8}
        self._setup.set(server="", target=self.card.target, drafter=kind.name, **head)
