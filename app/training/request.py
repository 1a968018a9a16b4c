"""What the user asks to have trained. Importing it needs no torch."""

from dataclasses import dataclass
from pathlib import Path

from draftscope.app.decoding.model import ModelSpec
from draftscope.app.drafters.eagle3 import EAGLE3
from draftscope.app.drafters.mtp import MTP
from draftscope.app.drafters.registry import DRAFTERS
from draftscope.app.errors import BadInputError
from draftscope.app.models.hub.format import SAFETENSORS
from draftscope.app.models.registry import format_of
from draftscope.app.settings.declaration import Setting, check_range

HEAD_LABELS = {kind.name: kind.label for kind in DRAFTERS.values() if kind.recipe}
MINUTES_LIMITS = (0.01, 100_000)


@dataclass(frozen=True)
class TrainingJob:
    """The target, the data and the time with which to train a head."""

    target: ModelSpec
    out: Path
    minutes: float
    width: int | None = None
    prompts: Path | None = None
    text: Path | None = None
    corpus: Path | None = None
    kind: str = MTP

    @property
    def data(self) -> str:
        if self.prompts:
            return f"the target's own sampled answers to the prompts of {self.prompts.name}"
        source = self.text or self.corpus
        return f"the text of {source.name}" if source else "the target's own sampled answers to templated prompts"

    @property
    def setting(self) -> Setting:
        """The setting by which a run is given the finished head."""
        setting = DRAFTERS[self.kind].chosen_by
        assert setting is not None
        return setting

    def check(self) -> None:
        if (stored_as := format_of(self.target.name)) is not SAFETENSORS:
            raise BadInputError(
                f"A head can't be trained on the {stored_as.label} model {self.target.name}. "
                "Name its safetensors original."
            )
        if self.width is not None:
            check_range("width", self.width, 16, 16_384)
            if self.kind == EAGLE3:
                raise BadInputError("An EAGLE-3 head shares its target's embedding, so its width can't be chosen.")
