"""What the app and llama.cpp's process tell each other."""

from dataclasses import dataclass

from draftscope.app.errors import DraftscopeError

WEIGHTS = 0  # the handle of the model itself; each KV cache has a higher one
BATCH_TOKENS = 512  # llama-server's, so that a prompt is rounded as it is there
MAX_OUTPUTS = 256  # rows of logits in one pass


class LlamaError(DraftscopeError):
    """llama.cpp refused something. The message holds the errors that it logged."""


@dataclass(frozen=True)
class Build:
    version: str
    features: str
    has_gpu: bool


@dataclass(frozen=True)
class Loading:
    on_gpu: bool = False
    mtp: bool = False
    copied: bool = False  # into memory, instead of mapping the file
    vocabulary_only: bool = False
    adapters: tuple[str, ...] = ()  # the files of LoRAs


@dataclass(frozen=True)
class LlamaShape:
    layers: int
    mtp_layers: int
    parameters: int
    bytes: int
    context: int
    recurrent: bool
    causal: bool
