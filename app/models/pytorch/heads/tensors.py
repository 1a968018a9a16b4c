"""The weights of a published drafter, in safetensors or pickled."""

import math
import pickle
import re
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor

from draftscope.app.errors import BadInputError, first_line
from draftscope.app.models.hub.layout import CONFIG, PICKLED_WEIGHTS, weight_files
from draftscope.app.models.pytorch.checkpoint import Checkpoint

_RENAMED = {r"^model\.": "", r"^midlayer\.": "layers.0.", r"^encoder\.": "", r"^output_norm_enc\.": "hidden_norm."}
_FOR_TRAINING = re.compile(r"t2d|verifier_.*|.*rotary_emb\.inv_freq")


def _usual_name(name: str) -> str:
    for pattern, replacement in _RENAMED.items():
        name = re.sub(pattern, replacement, name)
    return name


def _unpickled(path: Path) -> dict[str, Tensor]:
    try:
        stored = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise BadInputError(
            f"{path} is damaged, or holds more than tensors. Draftscope runs no code from a pickled file."
        ) from error
    except Exception as error:
        raise BadInputError(f"The weights file {path} is damaged or cut short ({first_line(error)}).") from error
    if not isinstance(stored, dict) or not all(type(k) is str and isinstance(v, Tensor) for k, v in stored.items()):
        raise BadInputError(f"{path} isn't a table of named tensors.")
    return stored


class Tensors:
    """A drafter's weights under one set of names. Each is checked as it is taken, since compiled code trusts sizes."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._read: Callable[[str], Tensor]
        if weight_files(folder) == [folder / PICKLED_WEIGHTS]:
            stored = _unpickled(folder / PICKLED_WEIGHTS)
            self._read = stored.__getitem__
            shapes = {name: list(tensor.shape) for name, tensor in stored.items()}
        else:
            checkpoint = Checkpoint(folder)
            self._read = checkpoint.__getitem__
            shapes = checkpoint.shapes
        self._stored_names = {_usual_name(name): name for name in shapes}
        self.shapes = {name: tuple(shapes[stored]) for name, stored in self._stored_names.items()}
        self._unused = {name for name in self.shapes if not _FOR_TRAINING.fullmatch(name)}

    def take(self, name: str, *shape: int) -> Tensor:
        if name not in self.shapes:
            raise BadInputError(f"The weights in {self._folder} lack the tensor {name}.")
        if self.shapes[name] != shape:
            raise BadInputError(
                f"The weights in {self._folder} don't match its {CONFIG}: "
                f"{name} is {list(self.shapes[name])}, not {list(shape)}."
            )
        self._unused.discard(name)
        tensor = self._read(self._stored_names[name]).detach()
        if name != "d2t" and (tensor.itemsize < 2 or not tensor.is_floating_point()):
            raise BadInputError(f"The drafter in {self._folder} is quantized. Choose its 16-bit or 32-bit release.")
        return tensor

    def take_any(self, name: str, *shape: int) -> Tensor | None:
        return self.take(name, *shape) if name in self.shapes else None

    def as_stored(self) -> dict[str, Tensor]:
        return {name: self._read(name).contiguous().clone() for name in self._stored_names.values()}

    def check_all_taken(self, noun: str) -> None:
        """Refuses unused tensors. A variant with further parts would load, and then only guess badly."""
        if self._unused:
            raise BadInputError(
                f"The drafter in {self._folder} has tensors that {noun} doesn't, such as {min(self._unused)}. "
                "Draftscope doesn't support this variant."
            )


def draft_vocabulary(name: str, tensors: Tensors, vocabulary_size: int) -> Tensor | None:
    """The target's id of each row of the drafter's output layer. None if it has them all."""
    if "d2t" not in tensors.shapes:
        return None
    count = math.prod(tensors.shapes["d2t"])
    ids = torch.arange(count) + tensors.take("d2t", count).long()  # d2t holds offsets
    if not count or ids.min() < 0 or ids.max() >= vocabulary_size or len(ids.unique()) < count:
        raise BadInputError(f"{name} is damaged: d2t doesn't map its tokens to different ones of the target's.")
    return ids
