"""One export, whichever side of the app asks for it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from app.errors import BadInputError
from app.exports.page import replay_page
from app.exports.table import token_table
from app.storage.files import write_atomically
from app.trace.trace import Trace

SUFFIXES = (".png", ".svg", ".gif", ".html", ".csv")


@dataclass(frozen=True)
class Export:
    trace: Trace
    path: Path
    view: str | None = None  # None for the text and the round together
    step: int | None = None  # None for the end
    against: Trace | None = None
    dark: bool = False
    size: tuple[int, int] = (1280, 720)


class Renderer(Protocol):
    """The side of an export that needs Qt."""

    view_names: Sequence[str]

    def render(self, export: Export) -> bytes: ...


Pictures = Callable[[], Renderer]  # Qt is imported on the first call


def write_export(export: Export, pictures: Pictures) -> None:
    suffix = export.path.suffix.lower()
    if suffix not in SUFFIXES:
        raise BadInputError(f"Can't export to {export.path.name}: the name must end in one of {', '.join(SUFFIXES)}.")
    if suffix == ".csv":
        data = token_table(export.trace)
    elif suffix == ".html":
        data = replay_page(export.trace)
    else:
        data = pictures().render(export)
    write_atomically(export.path, data)
