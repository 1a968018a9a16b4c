"""A model before and after its weights are put on a device."""

from typing import NamedTuple

from draftscope.app.kernels.linear import Packer
from draftscope.app.models.hub.tokenizer import HubVocabulary
from draftscope.app.models.pytorch.checkpoint import Checkpoint
from draftscope.app.models.pytorch.config import ModelConfig
from draftscope.app.models.pytorch.network import Network


class ModelSource(NamedTuple):
    name: str
    config: ModelConfig
    checkpoint: Checkpoint
    vocabulary: HubVocabulary


class Built(NamedTuple):
    network: Network
    pack: Packer
    kernels: str  # as --kernels names them
    label: str  # as the trace does
