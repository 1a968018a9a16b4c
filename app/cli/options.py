"""The flags of the declared settings, and the settings that parsed flags come to."""

import argparse
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

from draftscope.app.drafters.registry import DRAFTERS
from draftscope.app.engine.choosing import with_drafter
from draftscope.app.engine.options import SETTINGS, check_options, rule_in_effect, takes_effect, users_files
from draftscope.app.errors import BadInputError
from draftscope.app.rules.registry import RULES
from draftscope.app.settings.declaration import AUTO, Setting
from draftscope.app.settings.presets import bundled_draft_for, catalogue, default_preset, preset_named
from draftscope.app.settings.schema import Settings
from draftscope.app.storage.files import MEGABYTE, destination, read_text
from draftscope.app.storage.notices import notices

_METAVARS: dict[object, str] = {"model": "MODEL", "folder": "DIR", "python file": "FILE", int: "N", float: "X"}


def _number_or_auto(text: str) -> int | str:
    try:
        return text if text == AUTO else int(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"must be a whole number or auto, not {text!r}") from None


def _lowest_if_auto(lowest: int, text: str) -> int | str:
    return lowest if text == AUTO else _number_or_auto(text)


def _flag(setting: Setting) -> str:
    return ("-" if len(setting.name) == 1 else "--") + setting.option


def add_setting_flags(parser: ArgumentParser, settings: Iterable[Setting]) -> None:
    for setting in settings:
        kind = type(setting.default)
        details: dict[str, Any]
        if kind is bool:
            details = {"action": argparse.BooleanOptionalAction}
        elif setting.choices:
            details = {"choices": setting.choices}
        elif setting.allows_auto:
            details = {"type": _number_or_auto, "metavar": "N|auto"}
        elif setting.lowest_means == AUTO and setting.limits:
            details = {"type": partial(_lowest_if_auto, int(setting.limits[0])), "metavar": "N|auto"}
        else:
            details = {"type": kind, "metavar": _METAVARS.get(setting.path or kind, "TEXT")}
        parser.add_argument(_flag(setting), help=setting.help.replace("%", "%%"), **details)


def add_model_options(parser: ArgumentParser) -> None:
    presets = ", ".join(preset.name for preset in catalogue().presets)
    parser.add_argument("--preset", metavar="NAME", help=f"One of {presets}. Other options override it.")
    add_setting_flags(parser, SETTINGS.values())
    parser.add_argument("--server", metavar="URL", help="Your own engine decodes, in place of --target.")
    parser.add_argument("--json", action="store_true", help="Print JSON, and nothing else.")


def add_messages_option(group: argparse._ActionsContainer) -> None:
    group.add_argument("--messages", type=Path, metavar="FILE", help="A conversation: JSON with roles and contents.")


def add_prompts_option(group: argparse._ActionsContainer) -> None:
    group.add_argument("--prompts", type=Path, metavar="FILE", help="JSON, CSV, or plain text with a prompt a line.")


def _rule_chosen_by(given: dict[str, Any]) -> dict[str, str]:
    """A rule's file chooses that rule. To run another would pass for a trial of the file, so that is refused."""
    for rule in RULES.values():
        if rule.chosen_by and rule.chosen_by.name in given:
            flag = _flag(rule.chosen_by)
            if given.get("rule", rule.name) != rule.name:
                raise BadInputError(
                    f"{flag} chooses the rule `{rule.name}`, so it can't go with --rule {given['rule']}."
                )
            if "server" in given:
                raise BadInputError(f"A server judges guesses by its own rule, so {flag} can't go with --server.")
            return {"rule": rule.name}
    return {}


def settings_from(options: Namespace, **defaults: object) -> Settings:
    names = {*SETTINGS, *Settings.__struct_fields__}
    given = {name: value for name in names if (value := getattr(options, name, None)) is not None}
    if given.get("server") == "":
        raise BadInputError("--server needs an address, such as http://localhost:8080.")
    if "server" in given:
        base = Settings()  # no preset's models: a --target only picks among those that the server has
    elif options.preset is not None:
        base = preset_named(options.preset).settings
    elif options.target is not None:
        base = Settings(draft_model=bundled_draft_for(options.target))
    else:
        base = default_preset().settings
    for kind in DRAFTERS.values():
        if kind.chosen_by and kind.chosen_by.name in given:
            defaults.setdefault("drafter", kind.name)
            if kind.weights:
                defaults["draft_int8"] = False  # a user's own drafter is left as it is unless they ask
        if kind.remembers and getattr(options, "remember", None) and "server" not in given:
            defaults.setdefault("drafter", kind.name)
    if "drafter" in given and "draft_model" not in given:
        base = with_drafter(base.with_values({"target": given.get("target", base.target)}), given["drafter"])
    settings = base.with_values(defaults | _rule_chosen_by(given) | given)
    check_options(settings)
    if settings.draft_p_min and not SETTINGS["draft_p_min"].applies(settings):
        raise BadInputError("--draft-p-min needs a drafter, a fixed -k, one branch and a temperature of 0.")
    return settings


def _is_idle(setting: Setting, settings: Settings) -> bool:
    if setting.section in ("prompt", "sampling") or setting.name == "target":
        return False
    is_set_aside = setting.name == "rule" and rule_in_effect(settings).name != settings.rule
    return is_set_aside or not takes_effect(setting, settings)


def check_out(out: Path, options: Namespace) -> None:
    written = destination(out)
    for source in (options.prompt_file, options.messages, options.drafter_file, options.rule_file):
        if isinstance(source, str | Path) and Path(source).expanduser().resolve() == written:
            raise BadInputError(f"The trace would replace {source}, which the run reads. Give --out another name.")


def check_users_files(settings: Settings) -> None:
    for setting, path in users_files(settings).items():
        read_text(path, MEGABYTE, setting.label.lower())  # a misspelt name shouldn't wait for the models to load


def warn_of_idle_flags(options: Namespace, settings: Settings) -> None:
    """Names the flags that can't change a run. Its own notes cover those of the prompt and the sampling."""
    given = (each for each in SETTINGS.values() if getattr(options, each.name, None) not in (None, each.default))
    if idle := [_flag(each) for each in given if _is_idle(each, settings)]:
        cause = "the server has its own models and speculation" if settings.server else "of the other settings"
        notices.warning(f"{', '.join(idle)} had no effect, because {cause}.")
