"""A GGUF model on disk: one file or its numbered parts, and whether it is a model that writes text."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

from draftscope.app.errors import BadInputError
from draftscope.app.models.gguf.header import GgufHeader, read_header
from draftscope.app.models.gguf.tensors import StoredTensor

_PART = re.compile(r"-(\d{5})-of-(\d{5})(?=\.gguf$)", re.IGNORECASE)
_COMPANIONS = {
    "mmproj": "a vision projector",
    "clip": "a vision projector",
    "adapter": "a LoRA adapter",
    "imatrix": "an importance matrix",
    "controlvector": "a control vector",
}


def part_names(name: str) -> list[str]:
    """The names of all parts of the file, from the name of any of them."""
    part = _PART.search(name)
    if not part or not int(part[2]):
        return [name]
    return [_PART.sub(f"-{number:05}-of-{part[2]}", name) for number in range(1, int(part[2]) + 1)]


@dataclass(frozen=True)
class ModelFiles:
    parts: list[GgufHeader]

    @property
    def header(self) -> GgufHeader:
        return self.parts[0]

    @property
    def paths(self) -> list[str]:
        return [str(part.path) for part in self.parts]

    @property
    def bytes(self) -> int:
        return sum(part.path.stat().st_size for part in self.parts)

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {name: shape for part in self.parts for name, shape in part.shapes.items()}

    @property
    def tensors(self) -> dict[str, StoredTensor]:
        return {name: tensor for part in self.parts for name, tensor in part.tensors.items()}

    def parameters(self, prefix: str = "") -> int:
        return sum(math.prod(shape) for name, shape in self.shapes.items() if name.startswith(prefix))

    @property
    def mtp_parameters(self) -> int:
        """The number of parameters in its first MTP layer, or 0 if it has none."""
        layers = [name.partition("nextn.")[0] for name in self.shapes if ".nextn.eh_proj" in name]
        return self.parameters(layers[0]) if layers else 0


def check_writes_text(files: ModelFiles) -> None:
    header = files.header
    architecture = files.header.architecture
    if what := _COMPANIONS.get(header.text("general.type")) or _COMPANIONS.get(architecture):
        raise BadInputError(f"{header.path} is {what}, not a language model. Choose the model that it belongs to.")
    if header.fields.get(f"{architecture}.attention.causal") is False or header.of_architecture("pooling_type"):
        raise BadInputError(f"{header.path} ({architecture}) is an embedding model, which writes no text.")
    if not files.shapes:
        raise BadInputError(f"{header.path} holds no weights.")
    if "tokenizer.ggml.tokens" not in header.fields:
        raise BadInputError(
            f"{header.path} ({architecture or 'no architecture'}) has no tokenizer, so it reads no text."
        )


def open_files(path: Path) -> ModelFiles:
    paths = [path.with_name(name) for name in part_names(path.name)] if path.is_file() else [path]
    for number, part in enumerate(paths, 1):
        if len(paths) > 1 and not part.is_file():
            raise BadInputError(f"Part {number} of {len(paths)} is missing: put {part.name} into {part.parent}.")
    files = ModelFiles([read_header(part) for part in paths])
    if (count := files.header.number("split.count")) > len(paths):
        raise BadInputError(
            f"{path} is one of {count} parts. Keep them together, with names ending as -00001-of-{count:05}.gguf does."
        )
    return files
