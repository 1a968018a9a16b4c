"""The commands, flags and JSON of the releases, as their interface.json records them."""

import json
from itertools import chain
from pathlib import Path

import pytest

from draftscope.app.cli.parser import all_commands, build_parser
from draftscope.app.errors import BadInputError
from draftscope.app.settings.presets import catalogue
from draftscope.widgets.exports.render import QtRenderer
from tests.compatibility.releases import (
    FIRST,
    RELEASES,
    SECOND,
    TIMED,
    field_types,
    label,
    limited_to,
    lost_fields,
    read_json,
    read_lines,
)

CHANGELOG = Path(__file__).parents[2] / "CHANGELOG.md"
INTERFACE = read_json(SECOND / "interface.json")
REPLACED_COMMANDS = {"train-mtp": "train --kind mtp"}
EXAMPLES = {"--preset": "light", "--set": "pass_tokens=8", "--size": "640x360"}
# `tune` prints these only for some winners, and timings choose the winner.
OCCASIONAL = (".best.k", ".p_min", ".draft_model", ".llama.cpp[]", ".vLLM[]", ".LM Studio[]")


def arguments_for(flag, choices):
    """Each way in which the release took this flag or positional argument."""
    if flag in INTERFACE["switches"]:
        return [[flag]]
    if flag in INTERFACE["fractions"]:
        return [[flag, "0.5"]]
    if flag in INTERFACE["automatic"]:
        return [[flag, "2"], [flag, "auto"]]
    values = choices or [EXAMPLES.get(flag, "2")]
    return [[flag, value] if flag.startswith("-") else [value] for value in values]


def command_lines(command, flags):
    """One for each flag and choice, with whatever else the command required."""
    required = {
        flag: arguments_for(flag, INTERFACE["flags"][command][flag])[0] for flag in INTERFACE["required"][command]
    }
    # A positional's name is no part of a call, and `trace` is among the required ones under some name.
    for flag in sorted(flags.keys() - {"-h", "--help", "trace"}):
        for given in arguments_for(flag, flags[flag]):
            yield [*REPLACED_COMMANDS.get(command, command).split(), *chain(*(required | {flag: given}).values())]
    yield [*REPLACED_COMMANDS.get(command, command).split(), *chain(*required.values())]


@pytest.mark.parametrize("release", RELEASES, ids=label)
def test_every_command_takes_each_of_its_flags_and_choices(release):
    parser = build_parser(QtRenderer)
    refused = {}
    for command, flags in read_json(release / "interface.json")["flags"].items():
        for line in command_lines(command, flags):
            try:
                parser.parse_args(line)
            except BadInputError as error:
                refused[" ".join(line)] = str(error)
    assert refused == {}


def test_every_preset_is_still_there():
    assert {preset.name for preset in catalogue().presets} >= set(INTERFACE["presets"])


def test_each_removed_command_has_its_upgrade_step_in_the_changelog():
    rows = [line for line in CHANGELOG.read_text("utf-8").splitlines() if line.startswith("|")]
    removed = INTERFACE["flags"].keys() - all_commands().keys()
    explained = {old for old, new in REPLACED_COMMANDS.items() if any(old in row and new in row for row in rows)}
    assert removed <= explained


@pytest.mark.parametrize("name", INTERFACE["runs"])
def test_the_same_flags_give_the_same_run(enter, printed, name):
    enter(SECOND)
    [now] = printed(INTERFACE["runs"][name], "--out", "again.jsonl")
    then = read_json(Path(f"traces/{name}.json"))
    assert lost_fields([now], field_types(then)) == {}
    untimed = {field: value for field, value in then.items() if field not in TIMED}
    assert limited_to(now, untimed) == untimed
    settings = read_lines(Path(f"traces/{name}.jsonl"))[0]["settings"]
    assert limited_to(read_lines(Path("again.jsonl"))[0]["settings"], settings) == settings


@pytest.mark.parametrize("line", INTERFACE["json"], ids=lambda line: line.partition(" --")[0])
def test_json_has_every_field_with_its_type(enter, printed, line):
    enter(SECOND)
    then = {path: kind for path, kind in INTERFACE["json"][line].items() if not path.endswith(OCCASIONAL)}
    assert lost_fields(printed(line), then) == {}


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("run", "run --prompt abcdefg --baseline"),
        ("bench", "bench --repeats 1 --prompts prompts.txt"),
        ("lab", "lab depth --prompts prompts.txt"),
    ],
)
def test_json_has_every_field_of_the_first_release(enter, printed, name, command):
    then = read_json(enter(FIRST) / "interface.json")[name]
    Path("prompts.txt").write_text("abc")
    now = printed(f"{command} --target target --mtp-head head --kernels portable --max-new-tokens 12 -k 2")
    assert lost_fields(now, field_types(then)) == {}


def test_a_run_that_differs_from_plain_says_where_as_it_did(printed, tmp_path):
    header, *events, plain = read_lines(SECOND / "traces/mtp.jsonl")
    plain["token_ids"][2] = header["prompt_ids"][0]
    (tmp_path / "run.jsonl").write_text("\n".join(map(json.dumps, [header, *events, plain])))
    [now] = printed("stats", tmp_path / "run.jsonl")
    assert limited_to(now["baseline"], INTERFACE["divergence"]) == INTERFACE["divergence"]


def test_samples_are_saved_by_seed(enter, printed):
    enter(SECOND)
    runs = printed(INTERFACE["runs"]["sampled"], "--samples", 2, "--out", "run.jsonl")
    assert [run["seed"] for run in runs] == [1, 2]
    assert [printed("stats", f"run-{seed}.jsonl")[0] for seed in (1, 2)] == runs
