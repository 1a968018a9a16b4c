"""The user's own lessons on disk: a folder for each, with its file and copies of its runs."""

import hashlib
import re
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

import msgspec

from draftscope.app.errors import BadInputError, DraftscopeError
from draftscope.app.lessons.lesson import (
    LESSON_FORMAT_VERSION,
    Lesson,
    LessonFile,
    Step,
    own_lessons_folder,
    runs_used,
    with_runs_renamed,
)
from draftscope.app.library.recordings import TITLES, recording_path
from draftscope.app.storage.files import MEGABYTE, write_atomically
from draftscope.app.storage.privacy import private_folder
from draftscope.app.trace.file import SUFFIX, encode, load_trace
from draftscope.app.trace.trace import Trace

_WINDOWS_DEVICES = re.compile(r"con|prn|aux|nul|(com|lpt)[\d¹²³]")


def _new_lesson_path(title: str) -> Path:
    """A lesson's file in a new, empty folder. The title only hints at its name, so no two lessons share one."""
    name = re.sub(r"\W+", "-", title.lower())[:50].strip("-") or "lesson"
    name += "-lesson" if _WINDOWS_DEVICES.fullmatch(name) else ""
    home = private_folder(own_lessons_folder())
    numbers = count(1)
    try:
        while True:
            folder = home / (name if (number := next(numbers)) == 1 else f"{name}-{number}")
            with suppress(FileExistsError):
                folder.mkdir()
                return folder / "lesson.json"
    except OSError as error:
        raise DraftscopeError(f"Can't create a lesson in {home}: {error.strerror}.") from error


def is_own(path: Path) -> bool:
    return path.name == "lesson.json" and path.parent.parent.resolve() == own_lessons_folder().resolve()


def keep_run(trace: Trace, folder: Path) -> str:
    """Copies a run into the folder, and gives its name for a step. A bundled recording needs no copy."""
    for name, title in TITLES.items():
        if title == trace.header.title and load_trace(recording_path(name)).events == trace.events:
            return name
    data = encode(trace)
    path = folder / f"run-{hashlib.sha256(data).hexdigest()[:12]}{SUFFIX}"
    if not path.exists():
        write_atomically(path, data)
    return path.name


def encoded(title: str, steps: Sequence[Step]) -> bytes:
    """A lesson's file as bytes. Refuses whatever wouldn't open again."""
    try:
        data = msgspec.json.format(msgspec.json.encode(LessonFile(LESSON_FORMAT_VERSION, title, list(steps))))
        msgspec.json.decode(data, type=LessonFile)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise BadInputError(f"A lesson can't hold that: {error}.") from error
    if len(data) > MEGABYTE:
        raise BadInputError("A lesson holds up to 1 MB, apart from its runs. Start another one.")
    return data


def new_lesson(title: str, steps_in: Callable[[Path], list[Step]]) -> Lesson:
    """Creates a lesson. `steps_in` is given the new folder, to copy its runs into."""
    path = _new_lesson_path(title)
    try:
        steps = steps_in(path.parent)
        write_atomically(path, encoded(title, steps))
    except DraftscopeError:
        delete_lesson(path)
        raise
    return Lesson(path, title, steps)


def copy_of(lesson: Lesson) -> Lesson:
    def copied_steps(folder: Path) -> list[Step]:
        names = {name: keep_run(lesson.trace(name), folder) for name in runs_used(lesson.steps)}
        return with_runs_renamed(lesson.steps, names)

    return new_lesson(f"{lesson.title[:190]} (copy)", copied_steps)


def delete_lesson(path: Path) -> None:
    assert is_own(path)
    try:
        path.parent.unlink() if path.parent.is_symlink() else shutil.rmtree(path.parent)
    except OSError as error:
        raise DraftscopeError(f"Can't delete {path.parent}: {error.strerror}.") from error
