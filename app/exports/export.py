"""One export, whichever side of the app asks for it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Protocol

from draftscope.app.analysis.view_info import Views
from draftscope.app.errors import BadInputError
from draftscope.app.exports.page import replay_page
from draftscope.app.exports.subjects import LessonSubject, RunSubject, Subject
from draftscope.app.exports.table import table_of
from draftscope.app.lessons.archive import pack
from draftscope.app.progress import Monitor
from draftscope.app.storage.files import replacing

WIDTHS = (320, 7680)
HEIGHTS = (180, 4320)


@dataclass(frozen=True)
class Export:
    """What to export, where to, and how it is to look."""

    subject: Subject
    path: Path  # its suffix chooses the format
    dark: bool = False
    size: tuple[int, int] = (1280, 720)
    rounds: range | None = None  # of a run's GIF, from 0; by default it plays from the start to the cursor
    titled: bool = True
    whole_runs: bool = False  # in a zip: also the system messages, earlier turns and paths that no step shows

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()


class Renderer(Protocol):
    """The side of an export that needs Qt."""

    views: Views

    def write(self, export: Export, file: BinaryIO, monitor: Monitor) -> None: ...


Pictures = Callable[[], Renderer]  # Qt is imported on the first call


def write_export(export: Export, pictures: Pictures, monitor: Monitor | None = None) -> None:
    """A file that is already there stays as it is until the new one is whole."""
    subject = export.subject
    suffix = export.suffix
    if suffix not in subject.suffixes:
        raise BadInputError(
            f"Can't export to {export.path.name}: the name must end in one of {', '.join(subject.suffixes)}."
        )
    if suffix == ".zip" and isinstance(subject, LessonSubject):
        pack(subject.lessons, export.path, lambda: pictures().views, export.whole_runs)
        return
    with replacing(export.path) as file:
        if suffix == ".csv":
            file.write(table_of(subject))
        elif suffix == ".html" and isinstance(subject, RunSubject):
            file.write(replay_page(subject.trace))
        else:
            pictures().write(export, file, monitor or Monitor())
