"""`draftscope export`."""

import math
import re
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import get_args

from draftscope.app.analysis.scene import Colouring, Scene
from draftscope.app.analysis.view_info import Shows, page_view
from draftscope.app.cli.command import Command
from draftscope.app.cli.console import ProgressLine, monitored
from draftscope.app.errors import BadInputError, DraftscopeError
from draftscope.app.exports.export import HEIGHTS, WIDTHS, Export, Pictures, write_export
from draftscope.app.exports.subjects import DEFAULT_VIEWS, LessonSubject, RaceSubject, RunSubject, Subject
from draftscope.app.exports.table import is_token_table
from draftscope.app.lessons.archive import bundled_lessons, find_lessons, is_packed
from draftscope.app.settings.declaration import check_range
from draftscope.app.storage.files import refuse_to_replace
from draftscope.app.trace.cursor import Frame, last_frame, step_of
from draftscope.app.trace.file import CUT_SHORT, is_trace_file, load_trace
from draftscope.app.trace.rounds import Phase


class _ViewNames:
    """The views of a trace. They are looked up only when argparse asks, since other commands mustn't need Qt."""

    def __init__(self, pictures: Pictures) -> None:
        self._pictures = pictures

    def _names(self) -> list[str]:
        return [view.name for view in self._pictures().views.values() if view.shows is not Shows.RESULT]

    def __iter__(self) -> Iterator[str]:
        with suppress(DraftscopeError):
            yield from self._names()

    def __contains__(self, name: object) -> bool:
        return name in self._names()


def _size(text: str) -> tuple[int, int]:
    size = re.fullmatch(r"(\d{1,9})x(\d{1,9})", text)
    if size is None:
        raise BadInputError(f"The size must look like 1280x720, not {text!r}.")
    width, height = int(size[1]), int(size[2])
    check_range("The width", width, *WIDTHS)
    check_range("The height", height, *HEIGHTS)
    return width, height


def _control_value(text: str) -> tuple[str, float | str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise BadInputError(f"--set takes NAME=VALUE, not {text!r}.")
    with suppress(ValueError):
        if math.isfinite(float(value)):
            return name, float(value)
    return name, value


def _is_lesson(source: Path, to: Path) -> bool:
    suffix = source.suffix.lower()
    if not source.exists():
        return str(source).lower() in bundled_lessons() or to.suffix.lower() in (".pdf", ".zip")
    if suffix == ".json" and source.is_file():  # a trace can have any name
        return not is_trace_file(source)
    return source.is_dir() or suffix == ".zip"


def _lesson(options: Namespace) -> LessonSubject:
    for name in ("view", "more_views", "round", "from_round", "against"):
        if getattr(options, name):
            flag = "with" if name == "more_views" else name.replace("_", "-")
            raise BadInputError(f"--{flag} is for a trace. A lesson's steps choose their own views and rounds.")
    return LessonSubject(find_lessons(options.source))


def _run(options: Namespace) -> tuple[Subject, range | None]:
    trace = load_trace(options.source)
    if trace.cut_short:
        print(CUT_SHORT, file=sys.stderr)
    frame = last_frame(trace)
    rounds = None
    if options.round is not None:
        check_range("The round", options.round, 1, trace.whole_rounds)
        frame = Frame(trace, step_of(options.round - 1, Phase[options.phase.upper()]))
        rounds = range(options.round)
    if options.from_round is not None:
        check_range("The first round", options.from_round, 1, options.round or trace.whole_rounds)
        rounds = range(options.from_round - 1, options.round or trace.whole_rounds)
    against = load_trace(options.against) if options.against else None
    views = tuple(dict.fromkeys(filter(None, [options.view, *options.more_views]))) or DEFAULT_VIEWS
    is_painted = options.to.suffix.lower() not in (".html", ".csv")
    page = page_view(views, options.pictures().views) if is_painted and (options.view or options.more_views) else None
    if is_painted and (against or page):
        if options.more_views:
            raise BadInputError("A race fills the picture, so it can't go --with another view.")
        return RaceSubject(trace, against, view=page.name if page else ""), None
    values = dict(map(_control_value, options.set))
    return RunSubject(Scene(frame, None, options.colouring, options.mask, options.template, values), views), rounds


def _check_destination(options: Namespace) -> None:
    """Refuses to replace anything but an earlier export: a CSV file or a zip may be the user's only copy."""
    to = options.to
    suffix = options.to.suffix.lower()
    for source in filter(None, (options.source, options.against)):
        if source.resolve() == to.expanduser().resolve():
            raise BadInputError(f"The export would replace {source}, which it reads. Give --to another name.")
    if suffix == ".csv":
        refuse_to_replace(to, unless=is_token_table, what="a table that Draftscope exported")
    elif suffix == ".zip":
        refuse_to_replace(to, unless=is_packed, what="a zip that Draftscope exported")


def export(options: Namespace) -> None:
    _check_destination(options)
    size = _size(options.size)
    subject, rounds = (_lesson(options), None) if _is_lesson(options.source, options.to) else _run(options)
    request = Export(
        subject, options.to, options.theme == "dark", size, rounds, not options.no_title, options.whole_runs
    )
    with monitored(ProgressLine()) as monitor:
        write_export(request, options.pictures, monitor)


def _add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    views = _ViewNames(parser.get_default("pictures"))
    add("source", type=Path, metavar="TRACE|LESSON", help="A trace; or a lesson's folder, file or zip, or `tour`.")
    formats = "For a trace .png, .svg, .gif, .html or .csv. For a lesson .pdf, .html or .zip."
    add("--to", type=Path, required=True, metavar="FILE", help=formats)
    overview = "By default the text, the numbers and the machine."
    add("--view", choices=views, metavar="VIEW", help=f"One of %(choices)s. {overview}")
    more = "A further view in the same picture. Can be repeated."
    add("--with", choices=views, metavar="VIEW", action="append", default=[], dest="more_views", help=more)
    add("--round", type=int, metavar="N", help="Show this round; for a GIF, stop after it.")
    add("--phase", choices=[phase.name.lower() for phase in Phase], default="judge", help="Of a still's --round.")
    add("--from-round", type=int, metavar="N", help="Start a GIF at this round.")
    add("--against", type=Path, metavar="TRACE", help="The other run of a race; by default the plain one.")
    add("--colouring", choices=get_args(Colouring), default="fate", help="What the colours of the text mean.")
    add("--mask", action="store_true", help="Show the attention mask.")
    add("--template", action="store_true", help="Show the chat template around the prompt.")
    add("--set", action="append", default=[], metavar="NAME=VALUE", help="Set a view's control. Can be repeated.")
    add("--theme", choices=("light", "dark"), default="light")
    add("--size", default="1280x720", metavar="WxH")
    add("--no-title", action="store_true", help="Leave out the line that names the models.")
    whole = "In a zip, include the system messages, earlier turns and paths that no step shows."
    add("--whole-runs", action="store_true", help=whole)


COMMANDS = [
    Command(
        "export",
        "Turn a saved run into a picture, a GIF, a page or a table; or a lesson into slides, a page or a zip.",
        export,
        _add_options,
    )
]
