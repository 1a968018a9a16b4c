"""Lessons: small data files whose steps point into traces. docs/lessons.md has the format."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from app.analysis.facts import facts_at
from app.analysis.scene import Colouring, Scene
from app.errors import BadInputError, DraftscopeError
from app.experiments.results import Result, bundled_result
from app.library.recordings import TITLES, recording_path
from app.storage.files import MEGABYTE, read_text, write_atomically
from app.storage.paths import RESOURCES, config_folder
from app.trace.cursor import Frame, last_frame, step_of
from app.trace.file import SUFFIX, load_trace, save_trace
from app.trace.rounds import Phase, Round, TokenRef
from app.trace.trace import Trace

LESSON_FORMAT_VERSION = 2

CHOICE_LETTERS = "ABCD"
PAGES = ("race", "lab")  # what a step may show in place of the stage's views

Landmark = Literal["start", "first token", "end", "all accepted", "rejection", "first guess rejected", "late rejection"]

_FINDERS: dict[str, Callable[[Round], bool]] = {
    "all accepted": lambda round_: bool(round_.guesses) and len(round_.path) == len(round_.guesses),
    "rejection": lambda round_: bool(round_.rejected),
    "first guess rejected": lambda round_: bool(round_.rejected) and not round_.path,
    "late rejection": lambda round_: 0 < len(round_.path) < len(round_.guesses) - 1,
}
PLACEHOLDER = re.compile(r"\{([a-z_0-9]+)\}")


class Step(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    text: Annotated[str, Meta(max_length=2000)]
    trace: str  # a bundled recording's name, or a file beside the lesson
    at: Annotated[int, Meta(ge=1)] | Landmark = "end"  # a round's number, or a landmark
    after: int = 0  # a landmark is looked for after this many rounds
    phase: Literal["draft", "verify", "judge", "commit"] = "judge"
    views: Annotated[tuple[str, ...], Meta(min_length=1)] = ("text", "round")
    highlight: str | None = None
    select: TokenRef | None = None
    against: str = ""  # the other run of a race; by default the plain one
    experiment: Literal["width", "depth", "sweep", "drafters", "lossless"] | None = None
    choices: Annotated[tuple[str, ...], Meta(max_length=4)] = ()  # asks for a prediction; the next step reveals
    answer: int = 0
    title: Annotated[str, Meta(max_length=200)] = ""
    notes: Annotated[str, Meta(max_length=10_000)] = ""  # for the speaker
    colouring: Colouring = "fate"
    values: dict[str, float | str] = {}  # for the views' controls


class LessonFile(Struct, frozen=True):
    version: int
    title: Annotated[str, Meta(max_length=200)]
    steps: Annotated[list[Step], Meta(min_length=1, max_length=500)]


@dataclass(frozen=True)
class Slide:
    step: Step
    frame: Frame
    text: str
    against: Trace | None
    result: Result | None

    @property
    def scene(self) -> Scene:
        selection = self.step.select if self.step.select and self.frame.shows(self.step.select) else None
        return Scene(self.frame, selection, self.step.colouring, values=self.step.values)


def _locate(step: Step, trace: Trace) -> int:
    phase, end = Phase[step.phase.upper()], last_frame(trace).step
    if isinstance(step.at, int):
        if step.at > trace.whole_rounds:
            raise BadInputError(f"{step.trace} has no round {step.at}")
        return step_of(step.at - 1, phase)
    if step.at not in _FINDERS:
        return {"start": 0, "first token": min(1, end), "end": end}[step.at]
    for index in range(max(0, step.after), trace.whole_rounds):
        if _FINDERS[step.at](trace.rounds[index]):
            return step_of(index, phase)
    raise BadInputError(f"{step.trace} has no round with `{step.at}`")


@dataclass
class Lesson:
    path: Path
    title: str
    steps: list[Step]
    _traces: dict[str, Trace] = field(default_factory=dict)

    def _trace(self, name: str) -> Trace:
        if name not in self._traces:
            if "\0" in name or not (name in TITLES or (self.path.parent / name).is_file()):
                raise BadInputError(f"{name!r} is neither a bundled recording nor a file beside the lesson")
            self._traces[name] = load_trace(recording_path(name) if name in TITLES else self.path.parent / name)
        return self._traces[name]

    def check_views(self, known: Collection[str]) -> None:
        for number, step in enumerate(self.steps, 1):
            if unknown := {*step.views, *filter(None, [step.highlight])} - {*known, *PAGES}:
                raise BadInputError(f"{self.path.name}, step {number}: there is no view {min(unknown)!r}.")

    def slide(self, index: int) -> Slide:
        step = self.steps[index]
        try:
            trace = self._trace(step.trace)
            frame = Frame(trace, _locate(step, trace))
            against = self._trace(step.against) if step.against else None
            if "race" in step.views and not (against or trace.baseline):
                raise BadInputError(f"{step.trace} has no plain run to race against")
            if "lab" in step.views and not step.experiment:
                raise BadInputError("the view `lab` needs an `experiment`")
        except (BadInputError, OSError) as error:
            raise BadInputError(f"{self.path.name}, step {index + 1}: {str(error).rstrip('.')}.") from error
        result = bundled_result(step.experiment) if step.experiment else None
        facts = facts_at(frame) | ({"conclusion": result.conclusion} if result else {})
        facts |= {f"other_{name}": value for name, value in facts_at(last_frame(against)).items()} if against else {}

        def filled(text: str) -> str:
            return PLACEHOLDER.sub(lambda match: facts.get(match[1], match[0]), text)

        words = {"title": filled(step.title), "notes": filled(step.notes), "choices": tuple(map(filled, step.choices))}
        return Slide(msgspec.structs.replace(step, **words), frame, filled(step.text), against, result)


def load_lesson(path: Path) -> Lesson:
    try:
        fields = msgspec.json.decode(read_text(path, MEGABYTE, "lesson"), type=dict)
        if isinstance(version := fields.get("version"), int) and version > LESSON_FORMAT_VERSION:
            raise BadInputError(f"{path} has lesson format {version}. Upgrade Draftscope to open it.")
        stored = msgspec.convert(fields, LessonFile)
    except (msgspec.DecodeError, RecursionError) as error:
        raise BadInputError(f"{path} isn't a valid lesson: {error}.") from error
    return Lesson(path, stored.title, stored.steps)


def tour_paths() -> list[Path]:
    return sorted((RESOURCES / "lessons").glob("*.json"))


def own_lessons_folder() -> Path:
    return config_folder() / "lessons"


def own_lesson_paths() -> list[Path]:
    return sorted(own_lessons_folder().glob("*/lesson.json"))


def own_lesson_titles() -> dict[Path, str]:
    titles = {}
    for path in own_lesson_paths():
        try:
            titles[path] = load_lesson(path).title
        except DraftscopeError:
            titles[path] = f"{path.parent.name} (damaged)"  # opening it says how
    return titles


def is_lesson_file(path: Path) -> bool:
    with suppress(DraftscopeError, msgspec.DecodeError, RecursionError):
        return "steps" in msgspec.json.decode(read_text(path, MEGABYTE, "lesson"), type=dict)
    return path.name.endswith("lesson.json")


def step_showing(frame: Frame, text: str, views: tuple[str, ...], selection: TokenRef | None) -> Step:
    at: int | Landmark = (
        "end" if frame.at_end else frame.round_index + 1 if frame.round else "first token" if frame.step else "start"
    )
    phase = (Phase.JUDGE if frame.phase is None else frame.phase).name.lower()
    return msgspec.convert(
        {"text": text, "trace": "", "at": at, "phase": phase, "views": views, "select": selection}, Step
    )


def add_step(title: str, step: Step, trace: Trace, against: Trace | None = None) -> Path:
    """Appends to the user's lesson of this title. Its folder gets a copy of the runs, so it can be passed on whole."""
    folder = own_lessons_folder() / (re.sub(r"\W+", "-", title).strip("-").lower()[:60] or "lesson")
    path = folder / "lesson.json"
    steps = load_lesson(path).steps if path.exists() else []
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise DraftscopeError(f"Can't create {folder}: {error.strerror}.") from error

    def copied(run: Trace) -> str:
        name = "run-" + re.sub(r"\W", "", run.header.run_id)[:32] + SUFFIX
        save_trace(run, folder / name)
        return name

    step = msgspec.structs.replace(step, trace=copied(trace), against=copied(against) if against else "")
    lesson = LessonFile(LESSON_FORMAT_VERSION, title[:200], [*steps, step])
    write_atomically(path, msgspec.json.format(msgspec.json.encode(lesson)))
    return path
