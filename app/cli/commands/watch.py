"""`draftscope watch`."""

import json
import signal
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from draftscope.app.analysis.label_comparison import compare_labels, comparisons_of
from draftscope.app.analysis.labelled import MAX_LABEL, checked_label
from draftscope.app.analysis.labels import counted, harmless
from draftscope.app.cli.command import Command
from draftscope.app.cli.console import ProgressLine, monitored
from draftscope.app.cli.tables import print_comparisons
from draftscope.app.errors import DraftscopeError
from draftscope.app.library import index, labelled_replies, upkeep
from draftscope.app.library.retention import Retention
from draftscope.app.library.usage import usage_in_words
from draftscope.app.servers.messages import (
    DEFAULT_PORT,
    Listening,
    Remark,
    ReplyEnded,
    ReplyTotals,
    WatchTotals,
    watched_folder,
)
from draftscope.app.storage.notices import notices
from draftscope.app.trace.events import UNFINISHED_STOPS


def _fields(tally: ReplyTotals) -> dict[str, Any]:
    told = tally.told_replies > 0
    return {
        "tokens": tally.tokens if tally.counted_replies else None,
        "drafted": tally.drafted if told and not tally.only_accepted else None,
        "accepted": tally.accepted + tally.only_accepted if told or tally.inferred_replies else None,
        "acceptance_rate": tally.acceptance_rate,
        "tokens_per_round": tally.tokens_per_round,
        "rounds_inferred": tally.inferred_replies > 0,
        "tokens_per_s": tally.tokens_per_s,
    }


def _print_reply(ended: ReplyEnded, label: str, as_json: bool) -> None:
    if as_json:
        about = {"reply": ended.reply, "kind": ended.kind, "stop": ended.stop, "path": ended.path and str(ended.path)}
        about |= {"label": label or None, "users": ended.users}
        print(json.dumps(about | _fields(ended.tally)), flush=True)
    else:
        unfinished = f", {ended.stop}" if ended.stop in UNFINISHED_STOPS else ""
        users = f", {ended.users:.1f} users" if round(ended.users, 1) > 1 else ""
        print(f"Reply {ended.reply} ({ended.kind}{users}{unfinished}): {ended.tally.in_words}", flush=True)


def _print_totals(totals: WatchTotals, as_json: bool) -> None:
    rows = {**totals.by_kind, "all": totals.overall}
    if as_json:
        print(json.dumps({"totals": {kind: {"replies": each.replies} | _fields(each) for kind, each in rows.items()}}))
        return
    print()
    for kind, tally in rows.items():
        print(f"{kind:10} {counted(tally.replies, 'reply', 'replies')}, {tally.in_words}")


def _print_comparison(replies: list[ReplyEnded], out: Path | None, as_json: bool) -> None:
    """Compares these replies with those under other labels in the same place."""
    if out is None:
        stored = labelled_replies.in_library()
    else:
        stored = labelled_replies.in_folder(out.expanduser().absolute(), {each.path for each in replies if each.path})
    own = [each.labelled for each in replies if each.labelled]
    comparisons = comparisons_of(own, compare_labels([*stored, *own]))
    print_comparisons(comparisons, as_json)
    if not comparisons:
        print("To compare, change your server's setup and watch again with another --label.", file=sys.stderr)


def _clear_expired(retention: Retention) -> None:
    try:
        days = retention.due()
        if days and (deleted := sum(entry is not None for entry in upkeep.clearing_watched(days))):
            notices.warning("Deleted %s older than %s.", counted(deleted, "reply", "replies"), counted(days, "day"))
    except DraftscopeError as error:  # no reason to cut a client off
        notices.warning("%s", error)


def _tend_library(retention: Retention) -> None:
    for _ in upkeep.closing_to_others():
        pass
    _clear_expired(retention)
    usage = usage_in_words(list(index.listed()), retention.days)
    print(f"{usage} The window's Runs page clears watched chats by age.", file=sys.stderr)


def watch(options: Namespace) -> None:
    from draftscope.app.servers import watch as watching

    label = checked_label(options.label)
    totals = None
    replies = []
    retention = Retention()
    if options.out is None:
        _tend_library(retention)
    with monitored(ProgressLine()) as monitor:
        previous = signal.signal(signal.SIGTERM, lambda number, frame: monitor.cancelled.set())
        try:
            folder = options.out or watched_folder()
            origins = options.allow_origin
            hosts = options.allow_host
            messages = watching.watch(options.server, options.port, folder, monitor, "", origins, hosts, lambda: label)
            for message in messages:
                match message:
                    case Listening():
                        print(harmless(message.in_words), "Ctrl-C stops it.", sep="\n", file=sys.stderr, flush=True)
                    case Remark():
                        print(harmless(message.text), file=sys.stderr, flush=True)
                    case ReplyEnded():
                        _print_reply(message, label, options.json)
                        replies.append(message)
                        if options.out is None:
                            _clear_expired(retention)
                    case WatchTotals():
                        totals = message
        finally:
            signal.signal(signal.SIGTERM, previous)
    if totals:
        _print_totals(totals, options.json)
    if totals and label:
        _print_comparison(replies, options.out, options.json)


def _add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--server", required=True, metavar="URL", help="The server to relay to, such as http://127.0.0.1:8080.")
    add("--port", type=int, default=DEFAULT_PORT, metavar="N", help=f"The relay's own port. {DEFAULT_PORT} by default.")
    add("--out", type=Path, metavar="DIR", help="The folder that gets a trace of each reply.")
    label = f"Names these replies, such as off, to compare them with others. Up to {MAX_LABEL} characters."
    add("--label", default="", metavar="NAME", help=label)
    origin = "Also serve a page or browser extension of this origin, such as https://chat.example.com. May be repeated."
    add("--allow-origin", action="append", default=[], metavar="ORIGIN", help=origin)
    host = "Also answer under this name, such as host.docker.internal. May be repeated."
    add("--allow-host", action="append", default=[], metavar="NAME", help=host)
    add("--json", action="store_true", help="Print JSON, and nothing else.")


COMMANDS = [Command("watch", "Relay chats to your own server, and keep a trace of each reply.", watch, _add_options)]
