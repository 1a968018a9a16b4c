"""Finds the labelled replies among the watched ones, for a comparison of their labels."""

from collections.abc import Collection, Iterator
from pathlib import Path

from draftscope.app.analysis.labelled import LabelledReply, labelled_reply
from draftscope.app.errors import BadInputError
from draftscope.app.library import index
from draftscope.app.storage.notices import notices
from draftscope.app.trace.conversation import begins_as_trace
from draftscope.app.trace.file import SUFFIX, load_header, load_trace


def reading_library(found: list[LabelledReply]) -> Iterator[None]:
    """Adds the library's to `found`, in short steps. Their entries hold them, so a trace is hardly ever opened."""
    for entry in index.listed(watched_only=True):
        if entry.label and not entry.is_described:
            entry = yield from index.describing(entry)
        if entry.reply:
            found.append(entry.reply)
        yield


def in_library() -> list[LabelledReply]:
    found: list[LabelledReply] = []
    for _ in reading_library(found):
        pass
    return found


def in_folder(folder: Path, but_for: Collection[Path] = ()) -> list[LabelledReply]:
    found = []
    for path in sorted(folder.glob(f"*{SUFFIX}")):
        try:
            if path not in but_for and begins_as_trace(path) and load_header(path).label:
                found.append(labelled_reply(load_trace(path)))
        except BadInputError as error:
            notices.warning("%s It is left out.", error)
    return [reply for reply in found if reply]
