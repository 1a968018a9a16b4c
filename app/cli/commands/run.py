"""`draftscope run`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec.structs import replace

from app.cli.command import Command
from app.cli.console import ProgressLine, monitored
from app.cli.options import add_model_options, settings_from
from app.cli.report import TokenPrinter, print_json, print_summary
from app.engine.request import Request
from app.settings.declaration import check_range
from app.settings.presets import catalogue
from app.settings.prompts import read_prompt_file
from app.settings.schema import MAX_SEED, check_prompt
from app.trace import events
from app.trace.file import saving
from app.trace.rounds import Fate
from app.trace.trace import Trace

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
            if isinstance(event, events.Prefill):
                line.clear()
                line.muted = True
                printer.token(event.choice.token, Fate.PLAIN)
            elif isinstance(event, events.Committed):
                printer.round(trace.rounds[-1])
            elif isinstance(event, events.End):
                printer.finish()
                line.muted = False
    finally:
        line.clear()
        if trace.end:
            (print_json if as_json else print_summary)(trace)


def run(options: Namespace) -> None:
    prompt = read_prompt_file(options.prompt_file) if options.prompt_file else catalogue().examples[0].prompt
    settings = settings_from(options, prompt=prompt)
    check_prompt(settings)
    check_range("samples", options.samples, 1, min(_MAX_SAMPLES, MAX_SEED + 1 - settings.seed))
    line = ProgressLine()
    with monitored(line) as monitor:
        monitor.report("Starting")
        from app.engine.engine import Engine  # only now, so that bad input is refused before torch is imported

        engine = Engine()
        for seed in range(settings.seed, settings.seed + options.samples):
            out = (
                options.out.with_stem(f"{options.out.stem}-{seed}")
                if options.out and options.samples > 1
                else options.out
            )
            with saving(out) as write:
                _show(
                    engine.run(Request(replace(settings, seed=seed), options.baseline), monitor),
                    write,
                    line,
                    options.json,
                )


def _add_options(parser: ArgumentParser) -> None:
    prompt, add = parser.add_mutually_exclusive_group(), parser.add_argument
    prompt.add_argument("--prompt", metavar="TEXT")
    prompt.add_argument("--prompt-file", type=Path, metavar="FILE")
    add_model_options(parser)
    add("--samples", type=int, default=1, metavar="N", help="N runs, with seeds S, S+1, ...")
    add("--baseline", action="store_true", help="Race against plain decoding, and compare the output.")
    add("--out", type=Path, metavar="FILE", help="Save the trace; with --samples, FILE-SEED for each.")


COMMANDS = [Command("run", "Decode, and print coloured tokens and a summary.", run, _add_options)]
