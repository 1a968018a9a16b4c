"""`draftscope replay`."""

import dataclasses
import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from draftscope.app.analysis.labels import harmless
from draftscope.app.analysis.ranking import COLUMNS, cells_of, guessing_in_words, ranking_of
from draftscope.app.analysis.summary import summarize
from draftscope.app.cli.command import Command
from draftscope.app.cli.console import ProgressLine, monitored
from draftscope.app.cli.following import follow
from draftscope.app.cli.options import add_setting_flags, check_users_files, settings_from, warn_of_idle_flags
from draftscope.app.cli.remembering import add_remember_option, memory_from
from draftscope.app.cli.report import print_summary
from draftscope.app.cli.tables import print_table
from draftscope.app.drafters.lookup import DRAFTER as LOOKUP
from draftscope.app.drafters.registry import DRAFTERS
from draftscope.app.engine.options import SETTINGS
from draftscope.app.engine.replay.request import CHOICES, ReplayRequest, check_replay, usual_k
from draftscope.app.errors import BadInputError
from draftscope.app.progress import Monitor
from draftscope.app.results import MOST_RANKED
from draftscope.app.settings.declaration import AUTO
from draftscope.app.settings.preferences import load_preferences
from draftscope.app.settings.presets import catalogue
from draftscope.app.settings.schema import Settings
from draftscope.app.storage.files import destination
from draftscope.app.trace.events import Event
from draftscope.app.trace.figures import run_figures
from draftscope.app.trace.file import load_trace, saving
from draftscope.app.trace.trace import Trace

_DRAFT_MODEL = SETTINGS["draft_model"]
_OWN_FLAGS = ("drafter", "draft_model", "target", "k")
_K_HELP = "Guesses in a round. By default, and with auto, as many as the original had if it tells them, else 4."


def _single_options(options: Namespace) -> list[Namespace]:
    """The options as `run` would have them, once for each drafter that they name."""
    named = list(dict.fromkeys(options.drafter or ()))
    models = list(dict.fromkeys(options.draft_model or ()))
    taking_models = [name for name in named if models and DRAFTERS[name].chosen_by == _DRAFT_MODEL]
    choices: list[tuple[str | None, str | None]] = [(name, None) for name in named if name not in taking_models]
    choices += [(taking_models[0] if len(taking_models) == 1 else None, model) for model in models]
    for kind in DRAFTERS.values():
        is_chosen = kind.chosen_by and kind.chosen_by != _DRAFT_MODEL and getattr(options, kind.chosen_by.name)
        if kind.name not in named and (is_chosen or (kind.remembers and options.remember and not choices)):
            choices.append((kind.name, None))
    if not choices:
        choices = [(None if options.preset or options.target else LOOKUP.name, None)]
    if len(choices) >= MOST_RANKED:
        raise BadInputError(f"{len(choices)} drafters were named, and the limit is {MOST_RANKED - 1}.")
    return [Namespace(**vars(options) | {"drafter": name, "draft_model": model}) for name, model in choices]


def _settings(options: Namespace, original: Trace) -> Settings:
    """Without a target or a preset, the original's target chooses the bundled draft model, and is left unnamed."""
    given = vars(options) | {"k": usual_k(original) if options.k in (None, AUTO) else options.k}
    if options.preset or options.target:
        return settings_from(Namespace(**given))
    given["target"] = original.header.target.name.strip() or "unnamed"
    return replace(settings_from(Namespace(**given)), target="")


def _requests(options: Namespace, original: Trace) -> list[ReplayRequest]:
    if options.all and (options.drafter or options.draft_model or options.drafter_file or options.mtp_head):
        raise BadInputError("--all chooses the drafters itself, so none can be named with it.")
    each_alone = _single_options(Namespace(**vars(options) | {"drafter": [LOOKUP.name]}) if options.all else options)
    chosen = [_settings(each, original) for each in each_alone]
    if len(chosen) == 1 and not options.all:
        warn_of_idle_flags(each_alone[0], chosen[0])
    remembering = [name for name, kind in DRAFTERS.items() if kind.remembers]
    reader = next((each for each in chosen if each.drafter in remembering), chosen[0])
    memory = memory_from(options.remember, Settings(drafter=remembering[0]) if options.all else reader, original.header)
    requests = [ReplayRequest(original, settings, memory) for settings in chosen]
    for request in requests:
        check_users_files(request.settings)
        check_replay(request)
    return requests


def _out(options: Namespace, number: int | None) -> Path | None:
    out: Path | None = options.out
    if out is None:
        return None
    if number and out.name:
        out = out.with_stem(f"{out.stem}-{number}")
    for source in filter(None, (options.trace, options.drafter_file, *(options.remember or ()))):
        if Path(source).expanduser().resolve() == destination(out):
            raise BadInputError(f"The replay would replace {source}, which it reads. Give --out another name.")
    return out


def _print_json(original: Trace, trace: Trace) -> None:
    figures = run_figures(original)
    counts: dict[str, Any] = {
        "tokens": figures.tokens,
        "drafted": figures.drafted,
        "accepted": figures.accepted,
        "acceptance_rate": figures.acceptance_rate,
        "tokens_per_round": figures.tokens_per_round,
        "rounds_inferred": original.rounds_inferred,
    }
    header = trace.header
    drafter = {"drafter": header.settings.drafter, "drafter_name": header.drafter.name, "k": header.settings.k}
    print(json.dumps(summarize(trace) | drafter | {"original": counts}), flush=True)


def _print_replay(original: Trace, trace: Trace) -> None:
    print_summary(trace)
    if original.header.replayed is None:
        print(f"{'server' if original.header.settings.server else 'original':8} {guessing_in_words(original)}")


def _print_ranking(original: Trace, replays: list[Trace]) -> None:
    result = ranking_of(original, replays)
    assert result.ranking
    rows = [[f"{main} ({rest})" if rest else main for main, rest in cells_of(row)] for row in result.ranking]
    print_table([[title.lower() for title in COLUMNS], *rows], figures=())
    print(f"\n{result.conclusion}")
    for note in dict.fromkeys(note for trace in replays for note in trace.header.notes[1:]):
        print(harmless(note))


def _streams(options: Namespace, requests: list[ReplayRequest], monitor: Monitor) -> Iterator[Iterator[Event]]:
    from draftscope.app.engine.engine import Engine  # only now, so that bad input is refused before torch is imported
    from draftscope.app.engine.replay.running import replay, replays_at_hand

    engine = Engine()
    if options.all:
        folders = load_preferences().model_folders
        return (iter(trace.events) for trace in replays_at_hand(engine, requests[0], folders, monitor))
    return (replay(engine, request, monitor) for request in requests)


def run(options: Namespace) -> None:
    original = load_trace(options.trace)
    requests = _requests(options, original)
    ranks = options.all or len(requests) > 1
    _out(options, 1 if ranks else None)
    report = partial(_print_json if options.json else _print_replay, original)
    is_quiet = ranks and not options.json
    replays: list[Trace] = []
    line = ProgressLine()
    with monitored(line) as monitor:
        monitor.report("Starting")
        for number, stream in enumerate(_streams(options, requests, monitor), 1):
            with saving(_out(options, number if ranks else None)) as write:
                trace = follow(stream, write, line, not (ranks or options.json), None if is_quiet else report)
            replays.append(trace)
    if is_quiet:
        _print_ranking(original, replays)


def _add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    presets = ", ".join(preset.name for preset in catalogue().presets)
    add("trace", type=Path, metavar="TRACE", help="A watched reply, or any other run.")
    add("--preset", metavar="NAME", help=f"Its drafter. One of {presets}.")
    add("--drafter", action="append", choices=DRAFTERS, help="What guesses; by default lookup. Repeat it to rank them.")
    add("--draft-model", action="append", metavar="MODEL", help="A draft model or a head. Repeat it to rank them.")
    add("--all", action="store_true", help="Rank the drafters on this machine that can guess this text.")
    add("--target", metavar="MODEL", help="For its tokenizer and chat template. Only a head needs its weights.")
    add_setting_flags(parser, (each for each in CHOICES if each.name not in _OWN_FLAGS))
    add_setting_flags(parser, [dataclasses.replace(SETTINGS["k"], help=_K_HELP)])
    add_remember_option(parser)
    add("--json", action="store_true", help="Print JSON, and nothing else.")
    add("--out", type=Path, metavar="FILE", help="Save the replay's trace; of several, FILE-1, FILE-2...")


COMMANDS = [Command("replay", "Force a run's own text through a drafter, or rank drafters on it.", run, _add_options)]
