"""A model before and after its weights are put on a device."""

from typing import NamedTuple

from app.models.pytorch.checkpoint import Checkpoint
from app.models.pytorch.config import ModelConfig
from app.models.pytorch.kernels.linear import Packer
from app.models.pytorch.network import Network
from app.models.pytorch.tokenizer import HubVocabulary


class Source(NamedTuple):
    name: str
    config: ModelConfig
    checkpoint: Checkpoint
    vocabulary: HubVocabulary


class Built(NamedTuple):
    network: Network
    pack: Packer
    kernels: str  # as --kernels names them
    label: str  # as the trace does
