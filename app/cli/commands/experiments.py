"""`draftscope lab` and `draftscope bench`. Whatever was measured is printed, even after Ctrl-C."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from statistics import fmean

import msgspec

from draftscope.app.analysis.kernel_comparison import report_lines
from draftscope.app.analysis.kernel_names import measured_on
from draftscope.app.analysis.labels import chance, harmless, one_line, percent
from draftscope.app.analysis.rule_comparison import distortion_words, gain_words, lead_words
from draftscope.app.cli.command import Command
from draftscope.app.cli.console import ProgressLine, monitored
from draftscope.app.cli.options import add_messages_option, add_model_options, add_prompts_option, settings_from
from draftscope.app.cli.report import described
from draftscope.app.engine.plan import resolve
from draftscope.app.errors import BadInputError
from draftscope.app.experiments.bench import bench as measure
from draftscope.app.experiments.experiment import ExperimentContext
from draftscope.app.experiments.registry import EXPERIMENTS
from draftscope.app.experiments.request import BENCHMARK_TOKENS, SAMPLES, ExperimentRequest
from draftscope.app.results import BenchRow, Comparison, Result
from draftscope.app.settings.declaration import check_range
from draftscope.app.settings.prompts import benchmark_prompts, read_prompts
from draftscope.app.settings.schema import DEFAULT_RULE
from draftscope.app.trace.conversation import conversation_at
from draftscope.app.trace.events import Header


def _request(options: Namespace) -> ExperimentRequest:
    if options.server:
        raise BadInputError(
            f"`{options.command}` compares against plain decoding, with models on this machine. "
            "Use `run --server` with --baseline, or load the model here with --target."
        )
    settings = settings_from(options, max_new_tokens=BENCHMARK_TOKENS)
    check_range("repeats", options.repeats, 1, 100)
    if options.messages:
        return ExperimentRequest(settings, [conversation_at(options.messages)], options.repeats)
    return ExperimentRequest(
        settings, read_prompts(options.prompts) if options.prompts else benchmark_prompts(), options.repeats
    )


def _print_json(value: object) -> None:
    """Prints it as UTF-8, whatever the console's encoding."""
    sys.stdout.flush()
    sys.stdout.buffer.write(msgspec.json.encode(value) + b"\n")
    sys.stdout.buffer.flush()


def _print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print(harmless("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()))


def _print_series(result: Result) -> None:
    print(harmless(result.y_label))
    places = sorted({x for series in result.series for x in series.x})
    rows = [[result.x_label, *(result.categories or [f"{x:g}" for x in places])]]
    for series in result.series:
        values = dict(zip(series.x, series.y, strict=True))
        rows.append([series.name, *(f"{values[x]:.2f}" if x in values else "" for x in places)])
    _print_table(rows)


def _print_comparison(comparison: Comparison) -> None:
    first = comparison.rows[0]
    rows = [["rule", f"tokens a round, k = {comparison.k}", f"against {first.name}", "distortion", ""]]
    for row in comparison.rows:
        gain = f"{gain_words(row)} ± {row.margin:.2f}"
        rows.append([row.name, gain, lead_words(row, first), ", ".join(distortion_words(row)), row.remark])
    _print_table(rows)
    if worst := comparison.worst:
        print(f"\n`{worst.rule}` distorts most, by {chance(worst.distance)}, after “{one_line(worst.before)}”")
        outcomes = [[each.token, chance(each.target), chance(each.rule)] for each in worst.outcomes]
        _print_table([["token", "target", worst.rule], *outcomes])


def _print_result(result: Result) -> None:
    print(harmless(f"{result.question} {result.target} on {measured_on(result.machine, result.kernel)}\n"))
    if result.comparison:
        _print_comparison(result.comparison)
    else:
        _print_series(result)
    if result.kernels:
        print("", *map(harmless, report_lines(result.kernels)), sep="\n")
    print(f"\n{harmless(result.conclusion)}{'' if result.complete else ' (Stopped early.)'}")


def lab(options: Namespace) -> None:
    check_range("samples", options.samples, 100, 1_000_000)
    request = msgspec.structs.replace(_request(options), samples=options.samples, accept_all=options.accept_all)
    EXPERIMENTS[options.experiment].settings_for(request)  # a wrong target is refused before torch is imported
    result = None
    try:
        with monitored(ProgressLine()) as monitor:
            from draftscope.app.engine.engine import Engine

            for result in EXPERIMENTS[options.experiment].run(Engine(), request, monitor):  # noqa: B007 (the last one counts)
                pass
    finally:
        if result and options.json:
            _print_json(result)
        elif result:
            _print_result(result)


def _print_bench(rows: Sequence[BenchRow], header: Header) -> None:
    judge = header.own_rule.name if header.own_rule else f"the rule `{header.settings.rule}`"
    rule = "" if header.settings.rule == DEFAULT_RULE else f", judged by {judge}"
    models = f"{described(header.target)}, drafted by {described(header.drafter)}"
    print(harmless(f"{models}{rule}, on {header.machine}\n"))
    table = [["kind", "prompt", "plain tok/s", "speculative tok/s", "speed-up", "accepted", "same"]]
    for row in rows:
        prompt = " ".join(row.prompt.split())[:32]
        speeds = [text for text, _ in row.spreads("-")]
        table.append([row.kind, prompt, *speeds, percent(row.acceptance_rate), row.verdict])
    _print_table(table)
    print(f"\nMean speed-up: {fmean(row.speed_up for row in rows):.2f}")
    for note in header.notes:
        print(harmless(f"Note: {note}"))


def bench(options: Namespace) -> None:
    request = _request(options)
    rows: list[BenchRow] = []
    header = None
    try:
        with monitored(ProgressLine()) as monitor:
            from draftscope.app.engine.engine import Engine

            context = ExperimentContext(Engine(), request, resolve(request.settings, monitor), monitor)
            for row, trace in measure(context):
                rows.append(row)
                header = trace.header
    finally:
        if header and options.json:
            report = {
                "machine": header.machine,
                "target": header.target,
                "drafter": header.drafter,
                "rule": header.settings.rule,
                "rows": rows,
                "mean_speed_up": fmean(row.speed_up for row in rows),
                "complete": len(rows) == len(request.prompts),
            }
            _print_json(report)
        elif header:
            _print_bench(rows, header)


def _add_options(parser: ArgumentParser) -> None:
    add_model_options(parser)
    source = parser.add_mutually_exclusive_group()
    add_prompts_option(source)
    add_messages_option(source)
    parser.add_argument(
        "--repeats",
        type=int,
        default=3,
        metavar="N",
        help="How often bench times a prompt, lab width and lab kernels their widest passes, "
        "and lab rules guesses at each place.",
    )


def _add_lab_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    questions = " ".join(f"{name}: {each.question}" for name, each in EXPERIMENTS.items())
    add("experiment", choices=tuple(EXPERIMENTS), help=questions.replace("%", "%%"))
    _add_options(parser)
    add("--samples", type=int, default=SAMPLES, metavar="N", help="For lossless.")
    add("--accept-all", action="store_true", help="For lossless: break the rule, to see the test fail.")


COMMANDS = [
    Command("bench", "Time plain against speculative decoding, prompt by prompt.", bench, _add_options),
    Command("lab", "Run an experiment.", lab, _add_lab_options),
]
