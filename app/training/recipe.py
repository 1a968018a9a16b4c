"""All that differs between training one kind of head and another."""

from pathlib import Path
from typing import ClassVar, Protocol

from torch import Tensor

from draftscope.app.models.learned.card import HeadCard, HeadShape
from draftscope.app.models.pytorch.loading import TorchModel
from draftscope.app.models.pytorch.network import Taps
from draftscope.app.training.unrolling import HeadModule


class Recipe(Protocol):
    """How one kind of head is built, trained and written."""

    files: ClassVar[tuple[str, ...]]  # of the finished head
    draft_vocabulary: ClassVar[int]
    batch_tokens: ClassVar[int]
    deeper_shares: ClassVar[tuple[float, ...]]  # of each depth's rounds, the share that goes one guess further
    deeper_from: ClassVar[float]  # of the training time
    shape: HeadShape
    taps: Taps

    def __init__(self, target: TorchModel, width: int | None) -> None: ...

    def new_module(self) -> HeadModule: ...

    def write(self, folder: Path, module: HeadModule, frequent: Tensor, card: HeadCard) -> None: ...

    def read_card(self, folder: Path) -> HeadCard:
        """The card of a finished head."""
