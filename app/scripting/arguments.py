"""`run`'s keyword arguments as the command line's options, which then decide the settings."""

import difflib
import json
import os
from argparse import Namespace
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from draftscope.app.checking.functions import kind_of
from draftscope.app.cli.options import settings_from
from draftscope.app.cli.remembering import memory_from
from draftscope.app.engine.options import SETTINGS
from draftscope.app.errors import BadInputError
from draftscope.app.scripting.runs import Run, as_path, trace_of
from draftscope.app.scripting.sources import file_text
from draftscope.app.settings.declaration import AUTO, Setting
from draftscope.app.settings.prompts import Prompt, read_prompt_file
from draftscope.app.settings.prompts.records import prompt_of
from draftscope.app.settings.schema import Settings
from draftscope.app.trace.conversation import conversation_at

# The options of `draftscope run` that are no settings, with their types.
_OWN: dict[str, type] = {"preset": str, "server": str, "baseline": bool, "prompt": str}
_PATHS = ("prompt_file", "out")
_PROMPTS = ("prompt", "prompt_file", "messages")
_NOT_HERE = {"json": "A run's `stats` has what it prints.", "samples": "Call run() once for each seed."}
# The options that take a function too: the option for its file, and the function's name there.
_FUNCTIONS = {"rule": ("rule_file", "verify"), "drafter": ("drafter_file", "draft")}
_WORDS = {bool: "True or False", int: "a whole number", float: "a number", str: "text"}
_KINDS = {int: Integral, float: Real}


def _typed(name: str, value: Any, kind: type, alternative: str = "") -> Any:
    if not isinstance(value, _KINDS.get(kind, kind)) or (isinstance(value, bool) and kind is not bool):
        raise BadInputError(f"`{name}` must be {_WORDS[kind]}{alternative}, not {repr(value)[:60]}.")
    return kind(value)


def _setting_value(setting: Setting, value: Any) -> Any:
    takes_auto = setting.allows_auto or setting.lowest_means == AUTO
    if takes_auto and isinstance(value, str) and value == AUTO:
        return int(setting.limits[0]) if setting.limits and not setting.allows_auto else AUTO
    if setting.path and isinstance(value, os.PathLike):
        return os.fspath(value)
    return _typed(setting.name, value, type(setting.default), f' or "{AUTO}"' if takes_auto else "")


def _value(name: str, value: Any) -> Any:
    if name in SETTINGS:
        return _setting_value(SETTINGS[name], value)
    if name in _OWN:
        return _typed(name, value, _OWN[name])
    if name == "remember":
        runs = value if isinstance(value, list | tuple) else [value]
        return [trace_of(run) if isinstance(run, Run) else as_path(run, name) for run in runs]
    return value if name == "messages" and isinstance(value, list | dict) else as_path(value, name)


def _check_name(name: str, known: list[str]) -> None:
    if name not in known:
        near = "".join(f"Did you mean `{each}`?" for each in difflib.get_close_matches(name, known, 1))
        advice = _NOT_HERE.get(name) or near or "It takes those of `draftscope run --help`."
        raise BadInputError(f"run() has no option `{name}`. {advice}")


def _with_files(given: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Writes the functions among the options into files."""
    given = dict(given)
    for name, (file_option, function_name) in _FUNCTIONS.items():
        if callable(given.get(name)):
            if file_option in given:
                raise BadInputError(f"Give a function as `{name}`, or a `{file_option}`, but not both.")
            function = given.pop(name)
            is_greedy_rule = name == "rule" and kind_of(function) == "verify_greedy"
            text = file_text(function, "verify_greedy" if is_greedy_rule else function_name)
            given[file_option] = folder / name / f"{function.__name__}.py"
            given[file_option].parent.mkdir()
            given[file_option].write_text(text, "utf-8")
    return given


def options_from(arguments: dict[str, Any], folder: Path) -> Namespace:
    """As if the command line had been parsed. None stands for an option that isn't given. Files go into `folder`."""
    known = [*SETTINGS, *_OWN, *_PATHS, "messages", "remember"]
    for name in arguments:
        _check_name(name, known)
    given = _with_files({name: value for name, value in arguments.items() if value is not None}, folder)
    if sum(name in given for name in _PROMPTS) != 1:
        raise BadInputError("run() needs exactly one of a prompt, `prompt_file` and `messages`.")
    options = Namespace(**dict.fromkeys(known) | {name: _value(name, value) for name, value in given.items()})
    options.memory = memory_from(options.remember, settings_from(options)) if options.remember else ()
    return options


def _conversation(messages: object) -> Prompt:
    try:
        return prompt_of(json.loads(json.dumps(messages)))  # the readers expect nothing but JSON's types
    except (TypeError, ValueError) as error:
        raise BadInputError(f"Can't use `messages`: {str(error).rstrip('.')}.") from error


def settings_of(options: Namespace) -> Settings:
    if options.prompt_file:
        return settings_from(options, prompt=read_prompt_file(options.prompt_file))
    settings = settings_from(options)
    if isinstance(options.messages, Path):
        return conversation_at(options.messages).applied_to(settings)
    if options.messages is not None:
        return _conversation(options.messages).applied_to(settings)
    return settings
