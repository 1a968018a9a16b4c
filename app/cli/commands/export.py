"""`draftscope export`."""

import re
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from app.cli.command import Command
from app.errors import BadInputError, DraftscopeError
from app.exports.export import Export, Pictures, write_export
from app.settings.declaration import check_range
from app.trace.cursor import last_frame
from app.trace.file import CUT_SHORT, load_trace


class _ViewNames:
    """Looked up only when argparse asks, because the views need Qt and other commands mustn't."""

    def __init__(self, pictures: Pictures) -> None:
        self._pictures = pictures

    def __iter__(self) -> Iterator[str]:
        with suppress(DraftscopeError):
            yield from self._pictures().view_names

    def __contains__(self, name: object) -> bool:
        return name in self._pictures().view_names


def export(options: Namespace) -> None:
    size = re.fullmatch(r"(\d{1,9})x(\d{1,9})", options.size)
    if size is None:
        raise BadInputError(f"The size must look like 1280x720, not {options.size!r}.")
    width, height = int(size[1]), int(size[2])
    check_range("The width", width, 320, 7680)
    check_range("The height", height, 180, 4320)
    trace = load_trace(options.trace)
    if trace.cut_short:
        print(CUT_SHORT, file=sys.stderr)
    step = None
    if options.round is not None:
        check_range("The round", options.round, 1, trace.whole_rounds)
        step = last_frame(trace).to_round(options.round - 1)
    against = load_trace(options.against) if options.against else None
    view = "race" if against else options.view
    write_export(
        Export(trace, options.to, view, step, against, options.theme == "dark", (width, height)), options.pictures
    )


def _add_options(parser: ArgumentParser) -> None:
    add, views = parser.add_argument, _ViewNames(parser.get_default("pictures"))
    add("trace", type=Path, metavar="TRACE")
    add("--to", type=Path, required=True, metavar="FILE", help=".png, .svg, .gif, .html or .csv")
    add("--view", choices=views, metavar="VIEW", help="One of %(choices)s. By default an overview.")
    add("--round", type=int, metavar="N", help="Show this round; for a GIF, stop after it.")
    add("--against", type=Path, metavar="TRACE", help="The other run of a race; by default the plain one.")
    add("--theme", choices=("light", "dark"), default="light")
    add("--size", default="1280x720", metavar="WxH")


COMMANDS = [Command("export", "Turn a saved run into a picture, a GIF, a page or a table.", export, _add_options)]
