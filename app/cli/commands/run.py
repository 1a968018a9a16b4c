"""`draftscope run`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec.structs import replace

from draftscope.app.cli.command import Command
from draftscope.app.cli.console import ProgressLine, monitored
from draftscope.app.cli.options import (
    add_messages_option,
    add_model_options,
    check_out,
    check_users_files,
    settings_from,
    warn_of_idle_flags,
)
from draftscope.app.cli.report import TokenPrinter, print_json, print_summary
from draftscope.app.engine.ahead import helped
from draftscope.app.engine.request import Request
from draftscope.app.progress import Monitor
from draftscope.app.settings.declaration import check_range
from draftscope.app.settings.presets import catalogue
from draftscope.app.settings.prompts import read_prompt_file
from draftscope.app.settings.schema import MAX_SEED, Settings, check_prompt
from draftscope.app.storage.notices import notices
from draftscope.app.trace import events
from draftscope.app.trace.conversation import conversation_at
from draftscope.app.trace.file import saving
from draftscope.app.trace.rounds import Fate
from draftscope.app.trace.trace import Trace

_MAX_SAMPLES = 1_000_000


def _show(
    stream: Iterator[events.Event], write: Callable[[events.Event], None], line: ProgressLine, as_json: bool
) -> None:
    header = next(stream)
    assert isinstance(header, events.Header)
    write(header)
    trace = Trace(header)
    printer = TokenPrinter(trace)
    try:
        for event in stream:
            write(event)
            trace.append(event)
            if as_json:
                continue
            if isinstance(event, events.Prefill) and event.choice:
                line.clear()
                line.muted = True
                printer.token(event.choice.token, Fate.PLAIN)
            elif isinstance(event, events.Committed):
                printer.round(len(trace.rounds) - 1)
            elif isinstance(event, events.End):
                printer.finish()
                line.muted = False
    finally:
        line.clear()
        if trace.end:
            (print_json if as_json else print_summary)(trace)


def _settings(options: Namespace) -> Settings:
    if options.messages:
        return conversation_at(options.messages).applied_to(settings_from(options))
    prompt = read_prompt_file(options.prompt_file) if options.prompt_file else catalogue().examples[0].prompt
    return settings_from(options, prompt=prompt)


def _decoder(settings: Settings) -> Callable[[Request, Monitor], Iterator[events.Event]]:
    """What runs these settings. It is imported only now, so that bad input is refused before torch is imported."""
    if settings.server:
        from draftscope.app.servers.runs import server_run

        return server_run
    from draftscope.app.engine.engine import Engine

    return Engine().run


def run(options: Namespace) -> None:
    settings = _settings(options)
    check_prompt(settings)
    warn_of_idle_flags(options, settings)
    check_range("samples", options.samples, 1, min(_MAX_SAMPLES, MAX_SEED + 1 - settings.seed))
    if options.out and (options.samples == 1 or not options.out.name):
        check_out(options.out, options)
    check_users_files(settings)
    if settings.server and options.baseline:
        notices.warning("A request can't switch a server's speculation off, so there is no baseline.")
    line = ProgressLine()
    with monitored(line) as stoppable, helped(settings, stoppable) as monitor:
        monitor.report("Starting")
        decode = _decoder(settings)
        for seed in range(settings.seed, settings.seed + options.samples):
            out = options.out
            if out and options.samples > 1:
                out = out.with_stem(f"{out.stem}-{seed}")
            with saving(out) as write:
                _show(
                    decode(Request(replace(settings, seed=seed), options.baseline), monitor), write, line, options.json
                )


def _add_options(parser: ArgumentParser) -> None:
    prompt = parser.add_mutually_exclusive_group()
    add = parser.add_argument
    prompt.add_argument("--prompt", metavar="TEXT")
    prompt.add_argument("--prompt-file", type=Path, metavar="FILE")
    add_messages_option(prompt)
    add_model_options(parser)
    add("--samples", type=int, default=1, metavar="N", help="N runs, with seeds S, S+1, ...")
    add("--baseline", action="store_true", help="Race against plain decoding, and compare the output.")
    add("--out", type=Path, metavar="FILE", help="Save the trace; with --samples, FILE-SEED for each.")


COMMANDS = [Command("run", "Decode, and print coloured tokens and a summary.", run, _add_options)]
