"""Loads a causal model onto a device, on the fastest forward pass that is exact for it."""

import hashlib
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch

from draftscope.app.decoding.model import ModelSpec
from draftscope.app.kernels.linear import COMPILED_INT8, Packer
from draftscope.app.models.hub import download as hub
from draftscope.app.models.hub.tokenizer import HubVocabulary, quieten_transformers
from draftscope.app.models.pytorch import tokenizer_cache
from draftscope.app.models.pytorch.checkpoint import Checkpoint
from draftscope.app.models.pytorch.config import choose_dtype, context_length, expert_count, read_config
from draftscope.app.models.pytorch.device_check.fallback import TooLargeError, build_with_fallbacks
from draftscope.app.models.pytorch.devices import choose_device, free_memory, release_freed_memory
from draftscope.app.models.pytorch.generation import read_generation
from draftscope.app.models.pytorch.layers import fused
from draftscope.app.models.pytorch.network import Network
from draftscope.app.models.pytorch.network_model import NetworkModel
from draftscope.app.models.pytorch.networks import lean_checkpoint
from draftscope.app.models.pytorch.networks.lean import LeanNetwork
from draftscope.app.models.pytorch.probe import choose_kernels
from draftscope.app.models.pytorch.screening import check_model
from draftscope.app.models.pytorch.source import Built, ModelSource
from draftscope.app.progress import Monitor
from draftscope.app.settings.presets import preset_fitting
from draftscope.app.trace.events import ModelInfo


@dataclass(frozen=True)
class TorchModel(NetworkModel):
    """A safetensors model."""

    checkpoint: Checkpoint
    config: Any
    dtype: torch.dtype
    kernels: str  # those of the spec, unless they failed on this device
    all_int8: bool = False  # every matrix is on the compiled 8-bit kernel

    @property
    def has_cheap_rows(self) -> bool:
        return self.all_int8

    @property
    def context(self) -> int:
        return context_length(self.config)

    def new_packer(self, int8: bool = False) -> Packer:
        return choose_kernels(self.kernels, self.device, self.dtype, int8, Monitor())

    def fingerprint(self) -> str:
        """A digest that tells these weights from any others, under whatever name or folder they are loaded."""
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
        sizes = f"needs about {needed / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB is free"
        raise TooLargeError(f"{name} {sizes}. {advice}", sizes)


def open_source(name: str, monitor: Monitor, lean_on_cpu: bool = False, int8: bool = False) -> ModelSource:
    """A model's files, fetched and opened. With `lean_on_cpu`, they may come without transformers' own objects."""
    torch.backends.cuda.enable_cudnn_sdp(False)  # it plans anew for each length of the KV cache, so for every token
    folder = hub.fetch(name, monitor, lambda model: check_model(name, model.folder, model.missing_bytes, int8))
    monitor.report(f"Loading {name}")
    stamp = tokenizer_cache.stamp_of(folder)
    if lean_on_cpu and (known := tokenizer_cache.recall(name, folder, stamp)):
        return ModelSource(name, known[0], Checkpoint(folder), known[1])
    quieten_transformers()
    config = read_config(name, folder)
    checkpoint = Checkpoint(folder)
    vocabulary = HubVocabulary(name, folder, config.whole)
    if lean_on_cpu and lean_checkpoint.supports(config.whole, checkpoint):
        tokenizer_cache.remember(folder, stamp, config, vocabulary)
    return ModelSource(name, config, checkpoint, vocabulary)


@torch.no_grad()
def build_network(source: ModelSource, device: torch.device, kernels: str, int8: bool, monitor: Monitor) -> Built:
    name, config, checkpoint, _ = source
    dtype = choose_dtype(device, config)
    pack = choose_kernels(kernels, device, dtype, int8, monitor)
    monitor.report(f"Loading {name}")  # in place of a probe's last countdown
    network: Network
    if kernels != "stock" and lean_checkpoint.supports(config.whole, checkpoint):
        size = pack.kernels[0].bytes_per_weight
        _check_memory(name, checkpoint.parameters * size if size else checkpoint.stored_bytes, device)
        network = LeanNetwork(name, lean_checkpoint.CheckpointWeights(config.text, checkpoint), pack, monitor)
        graphs = (" graphs" if fused.unsupported_reason(device) else " fused graphs") if pack.graphs else ""
    else:
        from draftscope.app.models.pytorch.networks.stock import (
            load_stock,  # seconds of imports that the lean pass can do without
        )

        _check_memory(name, checkpoint.parameters * dtype.itemsize, device)
        packed = kernels != "stock" and device.type == "cpu"
        network = load_stock(name, checkpoint.folder, config.whole, pack, packed, monitor)
        graphs = ""
    release_freed_memory(device)
    return Built(network, pack, kernels, pack.label + graphs)


@torch.no_grad()
def load_model(spec: ModelSpec, monitor: Monitor) -> TorchModel:
    device = choose_device(spec.device)
    lean_on_cpu = device.type == "cpu" and spec.kernels != "stock"
    source = open_source(spec.name, monitor, lean_on_cpu, spec.int8)
    _, config, checkpoint, vocabulary = source
    generation = read_generation(spec.name, checkpoint.folder, config, vocabulary.end_tokens)
    build = partial(build_network, source, int8=spec.int8, monitor=monitor)
    (network, pack, kernels, label), fallback = build_with_fallbacks(source, spec, device, build, monitor)
    network.logit_bias = generation.logit_bias(network.vocabulary_size, pack.device)
    info = ModelInfo(
        spec.name,
        label,
        pack.packed_bytes or checkpoint.parameters * pack.dtype.itemsize,
        getattr(config.text, "num_hidden_layers", 0),
        checkpoint.parameters,
        notes=fallback + config.notes + generation.notes,
        experts=expert_count(config.text),
        dtype=str(pack.dtype).removeprefix("torch."),
    )
    return TorchModel(
        spec,
        vocabulary,
        info,
        generation.end_tokens,
        network,
        pack.device,
        checkpoint,
        config.text,
        pack.dtype,
        kernels,
        all_int8=pack.used == {COMPILED_INT8},
    )
