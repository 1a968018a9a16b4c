"""Loads a causal model onto a device, on the fastest forward pass that is exact for it."""

import ctypes
import hashlib
import json
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import torch
import transformers
from transformers import AutoConfig
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES, MODEL_FOR_MASKED_LM_MAPPING_NAMES

from app.errors import BadInputError, DraftscopeError, first_line
from app.models.hub import download as hub
from app.models.model import Model, ModelSpec, Vocabulary
from app.models.pytorch.cached_model import CachedModel
from app.models.pytorch.checkpoint import Checkpoint
from app.models.pytorch.kernels.linear import Packer
from app.models.pytorch.network import Network
from app.models.pytorch.networks import lean
from app.models.pytorch.probe import choose_kernels
from app.models.pytorch.tokenizer import HubVocabulary
from app.progress import Monitor
from app.settings.presets import preset_fitting
from app.storage.measurements import processor_name
from app.trace.events import ModelInfo

_UNLIMITED_CONTEXT = 1 << 30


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
        rope = getattr(self.config, "rope_parameters", None) or {}
        if rope.get("rope_type") == "longrope":  # beyond this, every cached key would have to be computed anew
            return int(rope["original_max_position_embeddings"])
        length: int = getattr(self.config, "max_position_embeddings", None) or 0
        return length if length > 0 else _UNLIMITED_CONTEXT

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


def choose_device(choice: str) -> torch.device:
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if choice == "auto":
        return torch.device(next(name for name, present in available.items() if present))
    if not available[choice]:
        raise BadInputError(f"torch {torch.__version__} finds no {choice} device here. Choose auto or cpu.")
    return torch.device(choice)


def machine_description(device: torch.device) -> str:
    processor = f"{torch.get_num_threads()} cores of {processor_name()}"
    where = (
        torch.cuda.get_device_name(device) if device.type == "cuda" else "MPS" if device.type == "mps" else processor
    )
    return f"{where}, torch {torch.__version__.partition('+')[0]}"


def _choose_dtype(device: torch.device, config: Any) -> torch.dtype:
    if device.type == "cpu":
        return torch.float32
    stored = getattr(config, "dtype", None)
    return stored if stored in (torch.bfloat16, torch.float16) else torch.float32


def _read_config(name: str, folder: Path) -> Any:
    try:
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
    except Exception as error:
        if "trust_remote_code" in str(error):
            raise BadInputError(f"{name} needs its own Python code to run, and Draftscope never runs that.") from error
        raise BadInputError(f"Can't read the config.json of {name}: {first_line(error)}") from error
    kind = config.model_type
    is_encoder = kind in MODEL_FOR_MASKED_LM_MAPPING_NAMES and not getattr(config, "is_decoder", False)
    if config.is_encoder_decoder or is_encoder:
        what = "an encoder-decoder" if config.is_encoder_decoder else "an encoder"
        raise BadInputError(f"{name} is {what} ({kind}). Choose a causal language model, such as a Llama or a Qwen.")
    if kind not in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES:
        raise BadInputError(f"{name} ({kind}) isn't a causal language model.")
    if getattr(config, "quantization_config", None):
        raise BadInputError(f"{name} has quantized weights. Choose its 16-bit or 32-bit release.")
    return config


def _end_tokens(folder: Path, config: Any, vocabulary: Vocabulary) -> frozenset[int]:
    ends = getattr(config, "eos_token_id", None)
    with suppress(OSError, ValueError, KeyError, TypeError):
        ends = json.loads((folder / "generation_config.json").read_bytes())["eos_token_id"]
    if ends is None:
        ends = vocabulary.tokenizer.eos_token_id
    return frozenset(ends if isinstance(ends, list) else [] if ends is None else [ends])


def _release_freed_memory(device: torch.device) -> None:
    """Allocators keep what an unloaded model held, where it would count as taken."""
    if device.type == "cuda":
        torch.cuda.empty_cache()
    if sys.platform == "linux":
        with suppress(AttributeError):  # only glibc has it
            ctypes.CDLL(None).malloc_trim(0)


def free_memory(device: torch.device) -> int:
    _release_freed_memory(device)
    return torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else psutil.virtual_memory().available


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
    whole_config = _read_config(spec.name, folder)
    config = whole_config.get_text_config(decoder=True)
    checkpoint = Checkpoint(folder)
    vocabulary = HubVocabulary(spec.name, folder)
    dtype = _choose_dtype(device, config)
    pack = choose_kernels(spec.kernels, device, dtype, spec.int8, monitor)

    network: Network
    if spec.kernels != "stock" and lean.supports(whole_config, checkpoint):
        size = pack.kernels[0].bytes_per_weight
        _check_memory(spec.name, checkpoint.parameters * size if size else checkpoint.stored_bytes, device)
        network = lean.LeanNetwork(spec.name, config, checkpoint, pack, monitor)
    else:
        from app.models.pytorch.networks.stock import load_stock  # seconds of imports that the lean pass can do without

        _check_memory(spec.name, checkpoint.parameters * dtype.itemsize, device)
        packed = spec.kernels != "stock" and device.type == "cpu"
        network = load_stock(spec.name, folder, pack, packed, monitor)
    _release_freed_memory(device)
    memory = pack.packed_bytes or checkpoint.parameters * dtype.itemsize
    ends = _end_tokens(folder, config, vocabulary)
    graphed = pack.graphs and isinstance(network, lean.LeanNetwork)
    info = ModelInfo(
        spec.name,
        f"{pack.label} graphs" if graphed else pack.label,
        memory,
        getattr(config, "num_hidden_layers", 0),
        checkpoint.parameters,
    )
    return TorchModel(spec, vocabulary, info, ends, network, checkpoint, config, device, dtype)
