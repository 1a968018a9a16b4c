"""Loads a causal model onto a device, on the fastest forward pass that is exact for it."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import transformers

from app.errors import DraftscopeError
from app.models.hub import download as hub
from app.models.model import Model, ModelSpec
from app.models.pytorch.cached_model import CachedModel
from app.models.pytorch.checkpoint import Checkpoint
from app.models.pytorch.config import choose_dtype, context_length, read_config
from app.models.pytorch.devices import choose_device, free_memory, machine_description, release_freed_memory
from app.models.pytorch.generation import read_generation
from app.models.pytorch.kernels.linear import Packer
from app.models.pytorch.network import Network
from app.models.pytorch.networks import lean
from app.models.pytorch.probe import choose_kernels
from app.models.pytorch.tokenizer import HubVocabulary
from app.progress import Monitor
from app.settings.presets import preset_fitting
from app.trace.events import ModelInfo


@dataclass(frozen=True)
class TorchModel(Model):
    network: Network
    checkpoint: Checkpoint
    config: Any
    device: torch.device
    dtype: torch.dtype

    @property
    def vocabulary_size(self) -> int:
        return self.network.vocabulary_size

    @property
    def tree_obstacle(self) -> str | None:
        return self.network.tree_obstacle

    @property
    def machine(self) -> str:
        return machine_description(self.device)

    def new_cache(self, rollback: int, between_chunks: Callable[[], None] = lambda: None) -> CachedModel:
        return CachedModel(self.network, rollback, between_chunks)

    @property
    def context(self) -> int:
        return context_length(self.config)

    def new_packer(self, int8: bool = False) -> Packer:
        return choose_kernels(self.spec.kernels, self.device, self.dtype, int8, Monitor())

    def fingerprint(self) -> str:
        """Tells these weights from any others, under whatever name or folder they are loaded."""
        vectors = sorted(name for name, shape in self.checkpoint.shapes.items() if len(shape) == 1)
        matrices = sorted(name for name, shape in self.checkpoint.shapes.items() if len(shape) == 2)
        digest = hashlib.sha256()
        for name in [*vectors[-2:], matrices[len(matrices) // 2]]:
            digest.update(self.checkpoint[name].bfloat16().view(torch.int16).numpy().tobytes())
        return digest.hexdigest()[:16]


def _check_memory(name: str, needed: int, device: torch.device) -> None:
    free = free_memory(device)
    if needed > free:
        preset = preset_fitting(free)
        advice = f"The preset `{preset.name}` fits." if preset else "Close other programs to make room."
        raise DraftscopeError(
            f"{name} needs about {needed / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB is free. {advice}"
        )


@torch.no_grad()
def load_model(spec: ModelSpec, monitor: Monitor) -> TorchModel:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    device = choose_device(spec.device)
    torch.backends.cuda.enable_cudnn_sdp(False)  # it plans anew for each length of the cache, so for every token
    folder = hub.fetch(spec.name, monitor)
    monitor.report(f"Loading {spec.name}")
    config = read_config(spec.name, folder)
    checkpoint = Checkpoint(folder)
    vocabulary = HubVocabulary(spec.name, folder, config.whole)
    generation = read_generation(spec.name, folder, config, vocabulary.tokenizer.eos_token_id)
    dtype = choose_dtype(device, config)
    pack = choose_kernels(spec.kernels, device, dtype, spec.int8, monitor)

    network: Network
    if spec.kernels != "stock" and lean.supports(config.whole, checkpoint):
        size = pack.kernels[0].bytes_per_weight
        _check_memory(spec.name, checkpoint.parameters * size if size else checkpoint.stored_bytes, device)
        network = lean.LeanNetwork(spec.name, config.text, checkpoint, pack, monitor)
    else:
        from app.models.pytorch.networks.stock import load_stock  # seconds of imports that the lean pass can do without

        _check_memory(spec.name, checkpoint.parameters * dtype.itemsize, device)
        packed = spec.kernels != "stock" and device.type == "cpu"
        network = load_stock(spec.name, folder, config.whole, pack, packed, monitor)
    network.logit_bias = generation.logit_bias(network.vocabulary_size, device)
    release_freed_memory(device)
    memory = pack.packed_bytes or checkpoint.parameters * dtype.itemsize
    graphed = pack.graphs and isinstance(network, lean.LeanNetwork)
    info = ModelInfo(
        spec.name,
        f"{pack.label} graphs" if graphed else pack.label,
        memory,
        getattr(config.text, "num_hidden_layers", 0),
        checkpoint.parameters,
        notes=config.notes + generation.notes,
    )
    return TorchModel(spec, vocabulary, info, generation.end_tokens, network, checkpoint, config.text, device, dtype)
