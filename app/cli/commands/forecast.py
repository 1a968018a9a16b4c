"""`draftscope forecast`."""

import json
import sys
import textwrap
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from draftscope.app.analysis.forecast import words
from draftscope.app.analysis.forecast.hardware import OWN_FIGURES, THIS_MACHINE, bundled_hardware
from draftscope.app.analysis.forecast.hit_rate import HitRate
from draftscope.app.analysis.forecast.quantizations import QUANTIZATIONS
from draftscope.app.analysis.forecast.scenario import USUAL_CONTEXT, Forecast, forecast
from draftscope.app.analysis.forecast.shapes import Shape, bundled_shapes
from draftscope.app.analysis.labels import harmless, one_line
from draftscope.app.cli.command import Command
from draftscope.app.cli.console import ProgressLine, monitored
from draftscope.app.errors import BadInputError
from draftscope.app.forecasting.numbers import decimal_number, share, whole_number
from draftscope.app.forecasting.request import FORECAST_DRAFTERS, ForecastRequest
from draftscope.app.servers.logs.reading import read_log_file
from draftscope.app.settings.declaration import AUTO
from draftscope.app.trace.cursor import Frame, last_frame
from draftscope.app.trace.file import CUT_SHORT, load_trace
from draftscope.app.tuning.arguments import split_arguments


def _typed(read: Callable[[str], object]) -> Callable[[str], object]:
    def typed(text: str) -> object:
        try:
            return read(text)
        except ValueError as error:
            raise ArgumentTypeError(f"must be {error}, not {text[:40]!r}") from None

    return typed


def _guesses(text: str) -> int | str:
    return AUTO if text.lower() in (AUTO, "best") else whole_number(text)


def _add_options(parser: ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True).add_argument
    source("trace", nargs="?", type=Path, metavar="TRACE", help="A run, for its hit rate, k, models and costs.")
    source("--log", type=Path, metavar="FILE", help="An engine's log lines or metrics. With -, standard input.")
    source("--hit-rate", type=_typed(share), metavar="A", help="Your own figure, as 0.7 or 70%%.")
    source("--list", action="store_true", help="List the bundled hardware, shapes and quantizations.")
    add = parser.add_argument
    add("--users", type=_typed(whole_number), metavar="N", help="How many decode at once. 1 by default.")
    add(
        "--context",
        type=_typed(whole_number),
        metavar="N",
        help=f"Each user's tokens so far, as 8000 or 8k. By default the run's, or {USUAL_CONTEXT}.",
    )
    add(
        "-k",
        type=_typed(_guesses),
        metavar="N|auto",
        help="Guesses a round. By default the run's or log's, or the best.",
    )
    add("--temperature", type=_typed(decimal_number), metavar="T", help="Moves the hit rate to this temperature.")
    add(
        "--target",
        default="",
        metavar="MODEL",
        help="A bundled shape, a hub name, a config.json or a GGUF file. No weights are downloaded.",
    )
    add("--quantization", default="", metavar="NAME", help="The target's, such as Q4_K_M, FP8 or AWQ.")
    add("--draft-model", default="", metavar="MODEL", help="Named as the target is. By default its usual one.")
    add("--drafter", choices=FORECAST_DRAFTERS, help="What makes the guesses.")
    add(
        "--hardware",
        default="",
        metavar="NAME",
        help=f"{THIS_MACHINE}, a bundled one such as rtx-4090 or '4x h100', or figures as in {OWN_FIGURES}.",
    )
    add("--llama-server", default="", metavar="PATH", help="Your own llama-server, to time GGUF files' passes on.")
    add("--llama-args", default="", metavar="TEXT", help='Flags that you always give it, as --llama-args="-ngl 99".')
    add("--json", action="store_true", help="Print JSON, and nothing else.")


def _last_frame(path: Path) -> Frame:
    trace = load_trace(path)
    if trace.cut_short:
        print(CUT_SHORT, file=sys.stderr)
    return last_frame(trace)


def _request(options: Namespace) -> ForecastRequest:
    try:
        arguments = split_arguments(options.llama_args)
    except ValueError as error:
        raise BadInputError(f"Can't read --llama-args: {error}.") from error
    return ForecastRequest(
        hit_rate=None if options.hit_rate is None else HitRate.given(options.hit_rate),
        log=read_log_file(options.log) if options.log else None,
        frame=_last_frame(options.trace) if options.trace else None,
        target=options.target.strip(),
        draft_model=options.draft_model.strip(),
        drafter=options.drafter or "",
        quantization=options.quantization.strip(),
        hardware=options.hardware.strip(),
        users=options.users,
        context=options.context,
        k=options.k,
        temperature=options.temperature,
        llama_server=options.llama_server,
        llama_arguments=arguments,
    )


def _model_json(shape: Shape) -> dict[str, Any]:
    return {
        "name": shape.name,
        "quantization": shape.quantization,
        "bits": round(shape.bits, 2),
        "parameters": shape.parameters,
    }


def _as_json(found: Forecast, notes: list[str]) -> dict[str, Any]:
    scenario = found.scenario
    costs = scenario.costs
    return {
        "speed_up": found.speed_up,
        "interval": found.interval,
        "k": found.k,
        "best_k": found.best_k,
        "best_speed_up": found.best_speed_up,
        "hit_rate": scenario.hit_rate.value,
        "hit_rate_interval": (scenario.hit_rate.low, scenario.hit_rate.high),
        "tokens_per_round": found.formula.mean_round.tokens,
        "limited_by": found.limited_by,
        "measured": found.measured,
        "basis": costs.basis,
        "users": scenario.users,
        "context": scenario.context,
        "target": _model_json(costs.target.shape),
        "drafter": _model_json(costs.drafter.shape) if costs.drafter else None,
        "hardware": costs.machine,
        "kernel": costs.kernel or None,
        "memory": {
            "target_bytes": round(found.memory.target),
            "drafter_bytes": round(found.memory.drafter),
            "available_bytes": costs.memory_bytes and round(costs.memory_bytes),
            "target_fits": costs.memory_bytes and found.memory.target_fits,
            "drafter_fits": costs.memory_bytes and found.memory.drafter_fits,
        },
        "plain_tokens_per_s": found.plain_speed,
        "first_token_s": found.first_token,
        "plain_first_token_s": found.plain_first_token,
        "notes": notes,
    }


def _in_words(found: Forecast, notes: list[str]) -> str:
    times = [words.speed(found), words.first_token(found)] if found.memory.drafter_fits else []
    paragraphs = [
        [words.headline(found), words.conditions(found)],
        [words.best_k(found), words.limit(found), words.memory(found), *times],
        [words.hit_rate(found), words.basis(found), *map(one_line, notes)],
    ]
    return harmless("\n\n".join(map("\n".join, paragraphs)))


def _shape_row(shape: Shape) -> str:
    experts = f"{shape.experts_per_token} of {shape.experts}" if shape.experts else ""
    return f"{shape.name:18}{shape.parameters / 1e9:9.1f}B  {shape.quantization:8}{experts:11}{shape.draft}".rstrip()


def _list(as_json: bool) -> None:
    if as_json:
        listed = {
            "hardware": list(bundled_hardware().values()),
            "shapes": list(bundled_shapes().values()),
            "quantizations": QUANTIZATIONS,
        }
        print(json.dumps(msgspec.to_builtins(listed)))
        return
    print(f"{'--hardware':18}{'GB/s':>7}{'TFLOPS':>9}{'GiB':>6}")
    print(f"{THIS_MACHINE:18}{'':24}measured when it is first used")
    for each in bundled_hardware().values():
        print(f"{each.name:18}{each.bandwidth:7,.0f}{each.tflops:9,.1f}{each.memory:6g}  {each.title}")
    print(f"\n{'--target':18}{'weights':>10}  {'stored':8}{'experts':11}usual draft model")
    print(*map(_shape_row, bundled_shapes().values()), sep="\n")
    print("\n--quantization", *textwrap.wrap(", ".join(QUANTIZATIONS), 80), sep="\n")


def print_forecast(options: Namespace) -> None:
    if options.list:
        _list(options.json)
        return
    from draftscope.app.forecasting.resolving import resolve

    request = _request(options)
    with monitored(ProgressLine()) as monitor:
        scenario, notes = resolve(request, monitor)
    found = forecast(scenario)
    print(json.dumps(_as_json(found, notes)) if options.json else _in_words(found, notes))


COMMANDS = [
    Command(
        "forecast", "Forecast the speed-up for other users, contexts, models or hardware.", print_forecast, _add_options
    )
]
