"""Every setting of a run, with those that the registries' entries declare, and which of them apply."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from draftscope.app.drafters.kind import DrafterKind
from draftscope.app.drafters.registry import DRAFTERS, kind_named
from draftscope.app.errors import BadInputError
from draftscope.app.models.registry import BACKENDS
from draftscope.app.rules.registry import RULES
from draftscope.app.rules.rule import Mechanism, Rule
from draftscope.app.settings.declaration import AUTO, Setting
from draftscope.app.settings.schema import DECLARED, DEFAULT_RULE, Settings

_OF_DRAFTERS = {setting.name: setting for kind in DRAFTERS.values() for setting in kind.settings}
_FROM_REGISTRIES = {
    "drafter": replace(DECLARED["drafter"], choices=tuple(DRAFTERS)),
    "rule": replace(DECLARED["rule"], choices=tuple(RULES)),
    "backend": replace(DECLARED["backend"], choices=(AUTO, *sorted(BACKENDS))),
}
SETTINGS: dict[str, Setting] = DECLARED | _OF_DRAFTERS | _FROM_REGISTRIES
# The settings whose choices have a label and a help text of their own.
ENTRIES: dict[str, Mapping[str, DrafterKind | Rule]] = {"drafter": DRAFTERS, "rule": RULES}


def rule_in_effect(settings: Settings) -> Rule:
    """At temperature 0 the bundled rules are all alike, and without guesses only shared noise changes the draws."""
    chosen = RULES[settings.rule]
    if settings.speculates:
        matters = chosen.runs_user_code or not settings.greedy
    else:
        matters = chosen.mechanism is Mechanism.SHARED_NOISE and not settings.greedy
    return chosen if matters else RULES[DEFAULT_RULE]


def without_rule_file(settings: Settings) -> Settings:
    """For what runs without being asked to."""
    rule = DEFAULT_RULE if settings.rule in RULES and RULES[settings.rule].runs_user_code else settings.rule
    return settings.with_values({"rule": rule, "rule_file": ""})


def users_files(settings: Settings) -> dict[Setting, Path]:
    """The Python files that a run with these settings would start."""
    chosen = (each for each in SETTINGS.values() if each.path == "python file" and takes_effect(each, settings))
    return {each: Path(settings.value(each).strip()).expanduser() for each in chosen}


def _offers_choice(setting: Setting, settings: Settings) -> bool:
    """Whether a setting is worth a field. A list of one is not, unless something else has been chosen."""
    return len(setting.choices) != 1 or settings.value(setting) != setting.default


def takes_effect(setting: Setting, settings: Settings) -> bool:
    """Whether changing it could change the run."""
    if settings.server and setting.section not in ("prompt", "sampling"):
        return False
    belongs = setting.name not in _OF_DRAFTERS or setting in kind_named(settings.drafter).settings
    return belongs and setting.applies(settings)


def applies(setting: Setting, settings: Settings) -> bool:
    """Whether it is worth offering."""
    return takes_effect(setting, settings) and _offers_choice(setting, settings)


def check_options(settings: Settings) -> None:
    """Refuses nonsense before any model is loaded."""
    for setting in SETTINGS.values():
        setting.check(settings.value(setting))
    if settings.server:
        return
    if not settings.target.strip():
        raise BadInputError("No target model is chosen. Give a hub name or a folder.")
    kind = DRAFTERS[settings.drafter]
    if kind.missing and kind.chosen_by and not settings.value(kind.chosen_by).strip():
        raise BadInputError(f"The drafter `{kind.name}` needs {kind.missing}. Name one, or choose another drafter.")
    if kind.reads == "future" and not settings.greedy:
        raise BadInputError(f"The {kind.noun} can't know the future of a sampled run. Set the temperature to 0.")
    if settings.branches > 1 and not kind.grows_trees:
        able = " or ".join(f"`{each.name}`" for each in DRAFTERS.values() if each.grows_trees)
        raise BadInputError(f"Only the drafter {able} can grow a tree, not `{kind.name}`.")
    rule = rule_in_effect(settings)
    if rule.chosen_by and rule.chosen_by.path and not settings.value(rule.chosen_by).strip():
        wanted = f"a Python file with a function {rule.chosen_by.placeholder}"
        raise BadInputError(f"The rule `{rule.name}` needs {wanted}. Name one, or choose another rule.")
    if settings.branches > 1 and not rule.takes_trees:
        raise BadInputError(f"The rule `{rule.name}` can't judge a tree. Set branches to 1.")


def models_of(settings: Settings) -> list[str]:
    """The names of the models that the settings choose, the target first."""
    chosen = (each for each in SETTINGS.values() if each.path == "model" and applies(each, settings))
    return [] if settings.server else [name for each in chosen if (name := settings.value(each).strip())]
