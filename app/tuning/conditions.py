"""What a verdict was measured on: how many prompts, and how they were sampled."""

from collections.abc import Sequence

from msgspec import Struct

from draftscope.app.analysis.labels import counted
from draftscope.app.settings.schema import DECLARED, Settings

_LISTED = 3


class Sampling(Struct, frozen=True):
    temperature: float = 0.0
    top_k: int = 0
    top_p: float = 1.0
    min_p: float = 0.0
    repetition_penalty: float = 1.0

    @classmethod
    def of(cls, settings: Settings) -> "Sampling":
        """The settings' sampling, without the filters that greedy decoding ignores."""
        if settings.greedy:
            return cls(repetition_penalty=settings.repetition_penalty)
        return cls(settings.temperature, settings.top_k, settings.top_p, settings.min_p, settings.repetition_penalty)

    @property
    def in_words(self) -> str:
        changed = [name for name in self.__struct_fields__ if getattr(self, name) != DECLARED[name].default]
        parts = [f"{DECLARED[name].label.lower()} {getattr(self, name):g}" for name in changed]
        return ", ".join(parts if self.temperature else ["greedy", *parts])


class Conditions(Struct, frozen=True):
    prompts: int = 0
    runs: int = 0
    sampling: list[Sampling] = []  # each one that a run had

    @classmethod
    def of(cls, runs: Sequence[Settings]) -> "Conditions":
        prompts = {run.conversation for run in runs}
        return cls(len(prompts), len(runs), list(dict.fromkeys(map(Sampling.of, runs))))

    @property
    def in_words(self) -> str:
        kinds = [each.in_words for each in self.sampling[:_LISTED]]
        if len(self.sampling) > _LISTED:
            kinds.append(counted(len(self.sampling) - _LISTED, "other"))
        raced = f"{counted(self.runs, 'run')} on {counted(self.prompts, 'prompt')}"
        return f"The race had {raced}. Sampling: {'; '.join(kinds)}."
