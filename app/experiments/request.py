"""An experiment as it is asked for."""

from msgspec import Struct

from draftscope.app.settings.prompts import Prompt
from draftscope.app.settings.schema import Settings

BENCHMARK_TOKENS = 128


class ExperimentRequest(Struct, frozen=True):
    """The settings as the user gave them, the prompts, and how thoroughly to measure."""

    settings: Settings
    prompts: list[Prompt]
    repeats: int = 3
    samples: int = 2000
    accept_all: bool = False
