"""The bundled set-ups and example prompts."""

from functools import cache

import msgspec
import psutil
from msgspec import Struct

from draftscope.app.errors import BadInputError
from draftscope.app.settings.schema import Settings
from draftscope.app.storage.paths import RESOURCES


class Preset(Struct, frozen=True):
    """A named set of settings, with the download and the memory that it takes."""

    name: str
    title: str
    download_gb: float
    memory_gb: float
    settings: Settings
    caveat: str = ""


class ExamplePrompt(Struct, frozen=True):
    title: str
    easy: bool
    prompt: str


class Catalogue(Struct, frozen=True):
    presets: list[Preset]
    examples: list[ExamplePrompt]


@cache
def catalogue() -> Catalogue:
    return msgspec.json.decode((RESOURCES / "presets.json").read_bytes(), type=Catalogue)


def preset_named(name: str) -> Preset:
    presets = {preset.name: preset for preset in catalogue().presets}
    if name not in presets:
        raise BadInputError(f"There is no preset {name!r}. Choose from {', '.join(presets)}.")
    return presets[name]


def preset_fitting(free_bytes: int) -> Preset | None:
    tested = (preset for preset in catalogue().presets if not preset.caveat)
    return next((preset for preset in tested if preset.memory_gb * 1e9 <= free_bytes), None)


def default_preset() -> Preset:
    return preset_fitting(psutil.virtual_memory().available) or preset_named("light")


def bundled_draft_for(target: str) -> str:
    """A draft model known to share this target's tokenizer, or an empty string."""
    family = target.replace("\\", "/").rstrip("/").rpartition("/")[2].partition("-")[0]
    presets = sorted(catalogue().presets, key=lambda preset: preset.settings.target != target)
    drafts = (preset.settings.draft_model for preset in presets)
    return next((draft for draft in drafts if f"/{family}-" in draft), "")
