"""Refuses a model by its config, its tokenizer and its size, so that no weights are downloaded in vain."""

from contextlib import suppress
from pathlib import Path

import psutil
import torch

from draftscope.app.errors import BadInputError
from draftscope.app.models.hub.tokenizer import HubVocabulary, quieten_transformers
from draftscope.app.models.pytorch.config import ModelConfig, read_config
from draftscope.app.models.pytorch.devices import is_present


def _largest_memory() -> int:
    sizes = [psutil.virtual_memory().total]
    if is_present("cuda"):
        with suppress(RuntimeError):  # a broken driver lists a GPU that it can't open
            sizes.append(torch.cuda.mem_get_info(torch.device("cuda"))[1])
    return max(sizes)


def _check_size(name: str, config: ModelConfig, weight_bytes: int, int8: bool) -> None:
    """Refuses a model too large for all the memory, on the thriftiest kernel. What is free counts only at the load."""
    stored = config.stored_dtype if isinstance(config.stored_dtype, torch.dtype) else torch.float32
    parameters = weight_bytes // stored.itemsize
    least = parameters if int8 else 2 * parameters
    if least > (memory := _largest_memory()):
        raise BadInputError(
            f"{name} needs at least {least / 1e9:.1f} GB of memory, and this machine has {memory / 1e9:.1f} GB. "
            "Choose a smaller model, or a quantized GGUF file of this one."
        )


def check_model(name: str, folder: Path, weight_bytes: int, int8: bool) -> None:
    """Refuses a model that couldn't run. The folder needs no weights. With `int8`, they may be held in a byte each."""
    from draftscope.app.models.pytorch.networks.stock import check_keeps_cache  # seconds of imports

    quieten_transformers()
    config = read_config(name, folder)
    check_keeps_cache(name, config.whole)
    HubVocabulary(name, folder, config.whole)
    _check_size(name, config, weight_bytes, int8)
