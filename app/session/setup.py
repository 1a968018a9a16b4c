"""The settings that the next run will have."""

from typing import Any

from msgspec.structs import replace
from psygnal import Signal

from draftscope.app.drafters.registry import kind_named
from draftscope.app.engine.choosing import drafter_for, with_drafter
from draftscope.app.engine.options import SETTINGS, applies
from draftscope.app.settings.presets import Preset, catalogue
from draftscope.app.settings.prompts import Prompt, parse_conversation
from draftscope.app.settings.schema import SAMPLING_FIELDS, Settings

_DRAFT_MODEL = SETTINGS["draft_model"]
_FROM_PRESET = (
    "server",
    "target",
    "drafter",
    "draft_model",
    "draft_int8",
    "mtp_head",
    "k",
    "draft_p_min",
    "branches",
    "thinking",
    "backend",
)


def _with_known_choices(settings: Settings) -> Settings:
    """Stored settings, less a drafter, a rule or the like that this version lacks."""
    unknown = [each for each in SETTINGS.values() if each.choices and settings.value(each) not in each.choices]
    return settings.with_values({each.name: each.default for each in unknown})


class Setup:
    changed = Signal()
    prompt_wanted = Signal()  # the user is to type next

    def __init__(self, settings: Settings, race: bool, model_folders: list[str]) -> None:
        self.chosen = _with_known_choices(settings)
        self.race = race
        self.model_folders = model_folders  # the preferences' own list, to look in besides the usual ones
        self.api_key = ""  # never stored
        self._drafts: dict[tuple[str, str], str] = {}  # by target and drafter

    @property
    def settings(self) -> Settings:
        """What is chosen, less a tree that the drafter can't grow and the sampling that a greedy run hides."""
        idle = [SETTINGS[name] for name in ("branches", *SAMPLING_FIELDS) if not applies(SETTINGS[name], self.chosen)]
        return self.chosen.with_values({setting.name: setting.default for setting in idle})

    @property
    def preset(self) -> Preset | None:
        chosen = self.chosen
        own = kind_named(self.chosen.drafter).chosen_by
        fitting = [
            preset
            for preset in catalogue().presets
            if (preset.settings.target, preset.settings.server) == (chosen.target, chosen.server)
            and not (own and own.path == "model" and preset.settings.value(own) != chosen.value(own))
        ]
        return min(fitting, key=lambda preset: preset.settings.drafter != chosen.drafter, default=None)

    def replace_all(self, settings: Settings) -> None:
        self.chosen = settings
        self.changed.emit()

    def _matched(self, values: dict[str, Any]) -> Settings:
        """The settings with these values.

        A draft model chooses its kind of drafter, and a drafter the draft model that it had last.
        """
        before = self.chosen
        chosen = self.chosen.with_values(values)
        if _DRAFT_MODEL in kind_named(before.drafter).settings:
            self._drafts[before.target, before.drafter] = before.draft_model
        takes_one = _DRAFT_MODEL in kind_named(chosen.drafter).settings
        if "draft_model" in values:
            return replace(chosen, drafter=drafter_for(chosen.draft_model) or chosen.drafter) if takes_one else chosen
        if chosen.drafter == before.drafter:
            return chosen
        if (draft := self._drafts.get((chosen.target, chosen.drafter))) is not None:
            return replace(chosen, draft_model=draft)
        return with_drafter(replace(chosen, drafter=before.drafter), chosen.drafter)

    def set(self, **values: Any) -> None:
        before = self.chosen
        self.chosen = self._matched(values)
        own_draft = "draft_model" in values and self.chosen.draft_model != before.draft_model
        if own_draft and "draft_int8" not in values and self.preset is None:
            self.chosen = replace(self.chosen, draft_int8=False)  # a user's own draft is left as it is unless they ask
        if self.chosen != before:
            self.changed.emit()

    @property
    def has_chat(self) -> bool:
        """Whether other messages or tools go with the prompt."""
        return bool(self.chosen.history or self.chosen.after_prompt or self.chosen.tools)

    def start_chat(self, prompt: str) -> None:
        """Leaves this prompt alone, without the rest of any chat."""
        self.set(**Settings(prompt=prompt).chat_values)

    def take_conversation(self, conversation: Prompt) -> None:
        taken = conversation.applied_to(replace(self.chosen, raw=False))  # a trace says whether it was raw
        self.set(**taken.chat_values, raw=taken.raw, thinking=taken.thinking)
        self.prompt_wanted.emit()

    def take_pasted(self, text: str) -> bool:
        """Whether the text was a conversation, and has been taken as one."""
        if conversation := parse_conversation(text):
            self.take_conversation(conversation)
        return conversation is not None

    def apply_preset(self, preset: Preset) -> None:
        self.set(**{name: getattr(preset.settings, name) for name in _FROM_PRESET})

    def set_race(self, race: bool) -> None:
        self.race = race
        self.changed.emit()
