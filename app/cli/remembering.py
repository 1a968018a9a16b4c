"""`--remember`: the traces that a lookup with a memory draws on, and the samples that join them."""

from argparse import ArgumentParser
from collections.abc import Iterable, Sequence
from pathlib import Path

from draftscope.app.drafters.registry import kind_named
from draftscope.app.drafters.remembered import Memory, latest_that_fit
from draftscope.app.errors import BadInputError
from draftscope.app.library.remembering import memory_of, remembered
from draftscope.app.settings.schema import Settings
from draftscope.app.storage.notices import notices
from draftscope.app.trace.conversation import header_at
from draftscope.app.trace.events import Header
from draftscope.app.trace.file import load_trace
from draftscope.app.trace.trace import Trace


def add_remember_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--remember",
        type=Path,
        action="append",
        metavar="PATH",
        help="A trace, or a folder of them, for the drafter `memory` to copy from. It can be given several times.",
    )


def _traces_at(path: Path | Trace) -> Iterable[Trace]:
    if isinstance(path, Trace):
        return [path]
    if not path.is_dir():
        return [load_trace(path)]
    files = sorted(filter(header_at, path.iterdir()), key=lambda file: file.stat().st_mtime_ns)
    if not files:
        raise BadInputError(f"There is no trace in {path} to remember.")
    return map(load_trace, files)


def memory_from(paths: Sequence[Path | Trace] | None, settings: Settings, before: Header | None = None) -> Memory:
    """What `--remember` names. A server's run takes it too, to tell what a lookup would have won."""
    if paths and not (settings.server or kind_named(settings.drafter).remembers):
        notices.warning(f"--remember had no effect, because the drafter `{settings.drafter}` has no memory.")
        return ()
    return memory_of((trace for path in paths or () for trace in _traces_at(path)), before)


def with_sample(memory: Memory, trace: Trace) -> Memory:
    return latest_that_fit([remembered(trace), *reversed(memory)])
