"""Cheaper arithmetic for training, where the hardware has it. A head only guesses, so it needn't be exact."""

from dataclasses import replace

import torch

from draftscope.app.kernels.batch import BATCH_INT8
from draftscope.app.kernels.linear import Packer
from draftscope.app.models.pytorch.devices import free_memory
from draftscope.app.models.pytorch.loading import TorchModel
from draftscope.app.models.pytorch.networks.lean import LeanNetwork
from draftscope.app.models.pytorch.networks.lean_checkpoint import CheckpointWeights
from draftscope.app.progress import Monitor

_MIN_WIDTH = 256  # below this, converting costs more than it saves


def _processor_has(feature: str) -> bool:
    return torch.backends.mkldnn.is_available() and bool(torch.cpu.get_capabilities().get(feature))


def mixed_precision(target: TorchModel) -> torch.autocast:
    device = target.device.type
    native = (
        torch.cuda.is_bf16_supported(False) if device == "cuda" else device == "cpu" and _processor_has("avx512_bf16")
    )
    return torch.autocast(device, torch.bfloat16, enabled=native and target.network.hidden_size >= _MIN_WIDTH)


def for_wide_batches(target: TorchModel, monitor: Monitor) -> TorchModel:
    """An int8 copy of the target to write and read the training text, or else the target itself."""
    suits = isinstance(target.network, LeanNetwork) and target.network.hidden_size >= _MIN_WIDTH
    tuned = target.spec.kernels in ("auto", "graphs")
    allowed = target.device.type == "cpu" and tuned and _processor_has("avx512_vnni")
    if not (suits and allowed and free_memory(target.device) > 2 * target.checkpoint.parameters):
        return target
    pack = Packer([BATCH_INT8], target.device, target.dtype)
    network = LeanNetwork(target.name, CheckpointWeights(target.config, target.checkpoint), pack, monitor)
    network.logit_bias = target.network.logit_bias
    return replace(target, network=network)
