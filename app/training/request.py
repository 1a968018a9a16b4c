"""What the user asks to have trained. Importing it needs no torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from draftscope.app.decoding.model import ModelSpec
from draftscope.app.errors import BadInputError
from draftscope.app.models.gguf import names as gguf_names
from draftscope.app.settings.declaration import check_range

HeadKind = Literal["mtp", "eagle3"]
HEAD_LABELS = {"mtp": "MTP head", "eagle3": "EAGLE-3 head"}


@dataclass(frozen=True)
class TrainingJob:
    target: ModelSpec
    out: Path
    minutes: float
    width: int | None = None
    prompts: Path | None = None
    text: Path | None = None
    corpus: Path | None = None
    kind: HeadKind = "mtp"

    @property
    def data(self) -> str:
        if self.prompts:
            return f"the target's own sampled answers to the prompts of {self.prompts.name}"
        source = self.text or self.corpus
        return f"the text of {source.name}" if source else "the target's own sampled answers to templated prompts"

    def check(self) -> None:
        if gguf_names.opens(self.target.name):
            raise BadInputError(
                f"A head can't be trained on the GGUF model {self.target.name}. Name its safetensors original."
            )
        if self.width is not None:
            check_range("width", self.width, 16, 16_384)
            if self.kind == "eagle3":
                raise BadInputError("An EAGLE-3 head shares its target's embedding, so its width can't be chosen.")
