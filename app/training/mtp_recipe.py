"""Training an MTP head, and writing it in Draftscope's own format."""

from pathlib import Path
from typing import ClassVar

import msgspec
import safetensors.torch
import torch
from torch import Tensor

from draftscope.app.models.learned.card import CARD_FILE, WEIGHTS_FILE, HeadCard, read_card
from draftscope.app.models.pytorch.loading import TorchModel
from draftscope.app.models.pytorch.network import Taps
from draftscope.app.storage.files import write_atomically
from draftscope.app.training.mtp_module import MtpModule, mtp_shape
from draftscope.app.training.unrolling import HeadModule


class MtpRecipe:
    files: ClassVar[tuple[str, ...]] = (WEIGHTS_FILE, CARD_FILE)
    draft_vocabulary: ClassVar[int] = 8192  # a run adds the tokens of its own text
    batch_tokens: ClassVar[int] = 1400
    deeper_shares: ClassVar[tuple[float, ...]] = (0.25, 0.5)
    deeper_from: ClassVar[float] = 0.35

    def __init__(self, target: TorchModel, width: int | None) -> None:
        self._target = target
        self.shape = mtp_shape(target.network.hidden_size, width)
        self.taps: Taps = ()

    def new_module(self) -> HeadModule:
        return MtpModule(self.shape)

    def write(self, folder: Path, module: HeadModule, frequent: Tensor, card: HeadCard) -> None:
        weights = {name: tensor.to("cpu", torch.float16) for name, tensor in module.state_dict().items()}
        write_atomically(folder / WEIGHTS_FILE, safetensors.torch.save(weights | {"frequent_tokens": frequent.int()}))
        write_atomically(folder / CARD_FILE, msgspec.json.format(msgspec.json.encode(card)) + b"\n")

    def read_card(self, folder: Path) -> HeadCard:
        return read_card(folder)


RECIPE = MtpRecipe
