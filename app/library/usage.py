"""How much of the disk the library takes."""

from collections.abc import Sequence

from draftscope.app.analysis.labels import counted
from draftscope.app.analysis.machine import memory_size
from draftscope.app.library import store
from draftscope.app.library.entries import Entry


def size_of(entries: Sequence[Entry]) -> str:
    return memory_size(sum(entry.size for entry in entries))


def usage_in_words(entries: Sequence[Entry], keep_days: int = 0) -> str:
    held = f"{counted(len(entries), 'entry', 'entries')} in {size_of(entries)}" if entries else "nothing yet"
    words = f"The library holds {held}"
    if watched := [entry for entry in entries if store.is_watched(entry.id)]:
        words += f", of which {counted(len(watched), 'watched reply', 'watched replies')} in {size_of(watched)}"
    return f"{words}. Watched replies are deleted after {counted(keep_days, 'day')}." if keep_days else f"{words}."
