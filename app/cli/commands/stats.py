"""`draftscope stats`."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from draftscope.app.analysis.labels import harmless
from draftscope.app.cli.command import Command
from draftscope.app.cli.report import print_json, print_summary
from draftscope.app.trace.file import CUT_SHORT, load_trace


def _add_options(parser: ArgumentParser) -> None:
    parser.add_argument("trace", type=Path, metavar="TRACE")
    parser.add_argument("--json", action="store_true")


def stats(options: Namespace) -> None:
    trace = load_trace(options.trace)
    if trace.cut_short:
        print(CUT_SHORT, file=sys.stderr)
    if options.json:
        print_json(trace)
    else:
        print(harmless(trace.text), end="\n\n")
        print_summary(trace)


COMMANDS = [Command("stats", "Print a saved run's summary.", stats, _add_options)]
