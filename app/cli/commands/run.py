"""`draftscope run`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from draftscope.app.cli.command import Command
from draftscope.app.cli.console import ProgressLine, monitored
from draftscope.app.cli.following import follow
from draftscope.app.cli.options import (
    add_messages_option,
    add_model_options,
    check_out,
    check_users_files,
    settings_from,
    warn_of_idle_flags,
)
from draftscope.app.cli.remembering import add_remember_option, memory_from, with_sample
from draftscope.app.cli.report import print_json, print_summary
from draftscope.app.engine.ahead import helped
from draftscope.app.engine.request import Request
from draftscope.app.progress import Monitor
from draftscope.app.settings.declaration import check_range
from draftscope.app.settings.presets import catalogue
from draftscope.app.settings.prompts import read_prompt_file
from draftscope.app.settings.schema import MAX_SEED, Settings, check_prompt
from draftscope.app.trace import events
from draftscope.app.trace.conversation import conversation_at
from draftscope.app.trace.file import saving

_MAX_SAMPLES = 1_000_000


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
    memory = memory_from(options.remember, settings)
    line = ProgressLine()
    with monitored(line) as stoppable, helped(settings, stoppable) as monitor:
        monitor.report("Starting")
        decode = _decoder(settings)
        for seed in range(settings.seed, settings.seed + options.samples):
            out = options.out
            if out and options.samples > 1:
                out = out.with_stem(f"{out.stem}-{seed}")
            request = Request(replace(settings, seed=seed), options.baseline, memory=memory)
            report = print_json if options.json else partial(print_summary, memory=memory)
            with saving(out) as write:
                trace = follow(decode(request, monitor), write, line, not options.json, report)
            memory = with_sample(memory, trace)


def _add_options(parser: ArgumentParser) -> None:
    prompt = parser.add_mutually_exclusive_group()
    add = parser.add_argument
    prompt.add_argument("--prompt", metavar="TEXT")
    prompt.add_argument("--prompt-file", type=Path, metavar="FILE")
    add_messages_option(prompt)
    add_model_options(parser)
    add_remember_option(parser)
    add("--samples", type=int, default=1, metavar="N", help="N runs, with seeds S, S+1, ...")
    add(
        "--baseline",
        action="store_true",
        help="Race against plain decoding, and compare the output. A server may reload.",
    )
    add("--out", type=Path, metavar="FILE", help="Save the trace; with --samples, FILE-SEED for each.")


COMMANDS = [Command("run", "Decode, and print coloured tokens and a summary.", run, _add_options)]
