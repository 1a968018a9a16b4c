"""transformers' own forward pass, for every family, with packed weights where they help."""

import inspect
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import (
    MODEL_FOR_CAUSAL_LM_MAPPING,
    MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    DynamicCache,
    GenerationConfig,
)
from transformers.cache_utils import DynamicLayer
from transformers.pytorch_utils import Conv1D

from draftscope.app.errors import BadInputError, first_line
from draftscope.app.kernels.linear import Packer
from draftscope.app.models.pytorch.config import has_vision_wrapper
from draftscope.app.models.pytorch.network import KVCache, Taps, TreeLayout
from draftscope.app.models.pytorch.networks import selfcheck
from draftscope.app.progress import Monitor


class StockCache:
    def __init__(self, cache: Any, rollback: int) -> None:
        self.inner = cache
        self._rollback = rollback
        self._started = False

    def after_pass(self) -> None:
        if not self._started and self._rollback:
            # Only after the first pass, or recurrent layers would keep a state for each prompt token.
            self.inner.activate_past_recording(recurrent_states_to_keep=self._rollback)
        self._started = True

    @property
    def length(self) -> int:
        return int(self.inner.get_seq_length())

    def drop(self, count: int) -> None:
        if self._rollback and self._started:
            self.inner.crop(-count)  # even 0 matters: it trims what recording kept

    def move(self, sources: Sequence[int], start: int) -> None:
        for layer in self.inner.layers:
            for entries in (layer.keys, layer.values):
                if entries is not None:
                    entries[:, :, start : start + len(sources)] = entries[:, :, list(sources)]

    def select_rows(self, rows: Tensor) -> None:
        self.inner.reorder_cache(rows)


def _narrowed(weight: Tensor) -> Tensor:
    """The weight in 16 bits, if that is exact. transformers widened it on loading, which doubles what a pass reads."""
    narrow = (weight.to(dtype) for dtype in (torch.bfloat16, torch.float16))
    return next((copy for copy in narrow if torch.equal(copy.to(weight.dtype), weight)), weight)


class PackedLinear(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor | None, pack: Packer) -> None:
        super().__init__()
        self._product = pack(_narrowed(weight), bias)
        # Some families read a layer's dtype or device from its weight.
        self.weight = torch.empty(0, device=pack.device, dtype=pack.dtype)

    def forward(self, x: Tensor) -> Tensor:
        return self._product(x)


def additive_mask(visible: Tensor, like: Tensor) -> Tensor:
    mask = torch.zeros(visible.shape, dtype=like.dtype, device=like.device)
    return mask.masked_fill_(~visible.to(like.device), torch.finfo(like.dtype).min)[None, None]


def pack_linears(model: nn.Module, name: str, pack: Packer, monitor: Monitor) -> None:
    paths = [path for path, module in model.named_modules() if type(module) in (nn.Linear, Conv1D)]
    for index, path in enumerate(paths):
        monitor.report(f"Packing {name}", index / len(paths))
        layer: Any = model.get_submodule(path)
        weight = layer.weight.T if isinstance(layer, Conv1D) else layer.weight
        if min(weight.shape) >= 16 and not path.endswith(("kv_b_proj", "dt_proj", "gate", "router")):
            # The ones left out are tiny, or have their weight read directly by the model.
            model.set_submodule(path, PackedLinear(weight, layer.bias, pack))


def check_keeps_cache(name: str, config: Any) -> None:
    wrapped = has_vision_wrapper(config)
    family = (MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING if wrapped else MODEL_FOR_CAUSAL_LM_MAPPING)[type(config)]
    if "cache" not in inspect.signature(family.forward).parameters:
        raise BadInputError(f"{name} ({config.model_type}) keeps no cache that can be rolled back.")


def _load_pretrained(name: str, folder: Path, config: Any, dtype: torch.dtype) -> Any:
    check_keeps_cache(name, config)  # before it is built, since building RWKV on a GPU downloads a kernel
    loader = AutoModelForImageTextToText if has_vision_wrapper(config) else AutoModelForCausalLM
    model, report = loader.from_pretrained(
        folder,
        config=config,
        generation_config=GenerationConfig(),  # the checkpoint's own has been read already
        dtype=dtype,
        use_safetensors=True,
        trust_remote_code=False,
        use_kernels=False,  # they would come from the hub
        output_loading_info=True,
        ignore_mismatched_sizes=True,  # so that they are reported below
    )
    if missing := sorted(report["missing_keys"]):
        raise BadInputError(f"The weights of {name} lack {len(missing)} tensors, such as {missing[0]}.")
    if mismatched := sorted(key for key, *_ in report["mismatched_keys"]):
        raise BadInputError(f"The weights of {name} don't match its config.json, at {mismatched[0]} for one.")
    if getattr(model, "_hf_peft_config_loaded", False):  # transformers applies one wherever PEFT is installed
        model.disable_adapters()
    return model


class StockNetwork:
    logit_bias: Tensor | None = None

    def __init__(self, name: str, folder: Path, config: Any, pack: Packer) -> None:
        model = _load_pretrained(name, folder, config, pack.dtype)
        self.model: Any = model.to(pack.device).eval().requires_grad_(False)
        self._device = pack.device
        self._dtype = pack.dtype
        arguments = inspect.signature(model.forward).parameters
        self._cuts_logits = "logits_to_keep" in arguments
        self._takes_positions = "position_ids" in arguments
        self._output_matrix: Tensor = model.get_output_embeddings().weight.detach()
        self.vocabulary_size = len(self._output_matrix)
        self.hidden_size: int = self._output_matrix.shape[1]
        self.tree_unsupported_reason = self._find_tree_unsupported_reason()
        # A list, not a method of ours: a reference cycle would keep a replaced model in memory.
        self._latest_hidden = latest = [torch.empty(0)]
        model.get_decoder().register_forward_hook(lambda module, inputs, output: latest.__setitem__(0, output[0]))

    def _find_tree_unsupported_reason(self) -> str | None:
        kinds = {type(layer).__name__ for layer in self.new_cache(0).inner.layers if type(layer) is not DynamicLayer}
        if any("Linear" in kind for kind in kinds):
            return "its recurrent layers read tokens strictly one after another"
        config = self.model.config.get_text_config()
        if kinds or getattr(config, "window_size", None):
            return "its sliding-window or compressed cache can't keep one path of a tree"
        return None if self._takes_positions else "it takes no position for each token"

    def new_cache(self, rollback: int) -> StockCache:
        return StockCache(DynamicCache(config=self.model.config), rollback)

    def forward(
        self, ids: Tensor, cache: KVCache, logit_rows: int, tree: TreeLayout | None = None, taps: Taps = ()
    ) -> tuple[Tensor, Tensor]:
        assert isinstance(cache, StockCache)
        options: dict[str, Any] = {"logits_to_keep": max(1, logit_rows)} if self._cuts_logits else {}
        if self._takes_positions:  # some families, such as Bamba, would start every pass at 0
            positions = torch.arange(ids.shape[1]) + cache.length if tree is None else tree.positions
            options["position_ids"] = positions.expand(len(ids), -1).to(self._device)
        if tree is not None:
            options["attention_mask"] = additive_mask(tree.visible, self._output_matrix)
        if taps:  # untied, the last of them is the last layer's output and not the final norm's
            options |= {"output_hidden_states": True, "tie_last_hidden_states": False}
        output = self.model(input_ids=ids.to(self._device), cache=cache.inner, use_cache=True, **options)
        cache.after_pass()
        logits = output.logits[:, output.logits.shape[1] - logit_rows :]
        hidden = self._latest_hidden[0]
        if taps:
            hidden = torch.cat([*(output.hidden_states[tap] for tap in taps), hidden], -1)
        return logits if self.logit_bias is None else logits + self.logit_bias, hidden

    def embed(self, ids: Tensor) -> Tensor:
        embedded: Tensor = self.model.get_input_embeddings()(ids.to(self._device))
        return embedded

    def output(self, states: Tensor) -> Tensor:
        logits: Tensor = self.model.get_output_embeddings()(states)
        return logits

    def output_rows(self, ids: Tensor) -> Tensor:
        return self._output_matrix[ids.to(self._device)]


def load_stock(name: str, folder: Path, config: Any, pack: Packer, packed: bool, monitor: Monitor) -> StockNetwork:
    """Refuses a model that would give wrong tokens. One that breaks when packed is left unpacked."""
    network = StockNetwork(name, folder, config, pack)
    kind = network.model.config.model_type
    monitor.report(f"Checking {name}")
    try:
        expected = selfcheck.stepwise_logits(network)
    except Exception as error:
        raise BadInputError(f"{name} ({kind}) can't run on a cache that rolls back: {first_line(error)}") from error

    def passes(check: Callable[[StockNetwork], Tensor]) -> bool:
        with suppress(Exception):
            return selfcheck.agree(check(network), expected, pack.dtype)
        return False

    if not passes(selfcheck.rolled_back_logits):
        raise BadInputError(f"{name} ({kind}) can't roll back its state or check several tokens in one pass.")
    if network.tree_unsupported_reason is None and not passes(selfcheck.tree_logits):
        network.tree_unsupported_reason = "its attention ignores a given mask or given positions"
    if packed:
        pack_linears(network.model, name, pack, monitor)
        if not passes(selfcheck.rolled_back_logits):
            reason = network.tree_unsupported_reason
            network = StockNetwork(name, folder, config, pack)
            network.tree_unsupported_reason = reason
            pack.fall_back_to_stock()
    return network
