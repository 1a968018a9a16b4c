"""The options and prompts that the scripts which measure a preset on a CPU share."""

import argparse
from pathlib import Path

from msgspec.structs import replace

from draftscope.app.settings.presets import preset_named
from draftscope.app.settings.prompts import Prompt, read_prompts
from draftscope.app.settings.schema import Settings


def add_model_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--preset", default="four-bit")
    for option in ("--target", "--draft-model"):
        parser.add_argument(option, help="in place of the preset's")


def chosen_settings(options: argparse.Namespace) -> Settings:
    settings = preset_named(options.preset).settings
    target = options.target or settings.target
    draft_model = options.draft_model or settings.draft_model
    return replace(settings, target=target, draft_model=draft_model, max_new_tokens=options.tokens, device="cpu")


def held_out_prompts() -> list[Prompt]:
    """Ten prompts that nothing was tuned on."""
    return read_prompts(Path(__file__).with_name("held-out-prompts.json"))
