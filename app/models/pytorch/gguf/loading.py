"""Loads a GGUF file onto the compiled kernels, with its weights as it stores them."""

from dataclasses import dataclass

import torch

from draftscope.app.decoding.model import ModelSpec
from draftscope.app.kernels.linear import COMPILED, Packer
from draftscope.app.models.gguf.loading import UNLIMITED_CONTEXT, check_memory, idle_notes
from draftscope.app.models.gguf.opening import GgufModel
from draftscope.app.models.gguf.tokenizer.vocabulary import open_vocabulary
from draftscope.app.models.pytorch.devices import choose_device, release_freed_memory
from draftscope.app.models.pytorch.gguf.architecture import read_architecture
from draftscope.app.models.pytorch.gguf.weights import GgufWeights
from draftscope.app.models.pytorch.network_model import NetworkModel
from draftscope.app.models.pytorch.networks.lean import LeanNetwork
from draftscope.app.progress import Monitor
from draftscope.app.trace.events import ModelInfo

_CPU = torch.device("cpu")


@dataclass(frozen=True)
class CompiledGgufModel(NetworkModel):
    trained_context: int
    quantized: bool  # every matrix of its layers

    @property
    def context(self) -> int:
        return self.trained_context if self.trained_context > 0 else UNLIMITED_CONTEXT

    @property
    def has_cheap_rows(self) -> bool:
        return self.quantized


def _device_notes(spec: ModelSpec) -> list[str]:
    if choose_device(spec.device) == _CPU:
        return []
    return ["Draftscope's kernels run a GGUF file on the CPU. For the GPU, choose a llama.cpp that is built for it."]


@torch.no_grad()
def load_model(spec: ModelSpec, model: GgufModel, monitor: Monitor) -> CompiledGgufModel:
    name = spec.name
    files = model.files
    header = files.header
    monitor.report(f"Loading {name}")
    weights = GgufWeights(read_architecture(model), files.tensors)
    release_freed_memory(_CPU)
    check_memory(name, weights.memory_bytes)
    vocabulary, end_tokens, vocabulary_notes = open_vocabulary(name, model)
    pack = Packer([COMPILED], _CPU, torch.float32)
    network = LeanNetwork(name, weights, pack, monitor)
    release_freed_memory(_CPU)
    matrices = [each for key, each in files.tensors.items() if key.startswith("blk.") and len(each.shape) == 2]
    quantization = header.quantization or max(matrices, key=lambda matrix: matrix.bytes).type
    notes = (*model.notes, *vocabulary_notes, *idle_notes(spec), *_device_notes(spec))
    kernel = f"{COMPILED.label} {quantization}"
    info = ModelInfo(name, kernel, pack.packed_bytes, weights.layers, files.parameters(), notes=notes)
    context = header.of_architecture("context_length")
    quantized = all(matrix.is_quantized for matrix in matrices)
    return CompiledGgufModel(spec, vocabulary, info, end_tokens, network, _CPU, context, quantized)
