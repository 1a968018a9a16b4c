"""The MTP head that a checkpoint carries: DeepSeek-V3's and GLM's extra layer, or Qwen3.5's `mtp.*` tensors."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import DynamicCache
from transformers.modeling_layers import MtpLayer, MtpModel

from draftscope.app.errors import BadInputError, first_line
from draftscope.app.models.pytorch.checkpoint import Checkpoint
from draftscope.app.models.pytorch.heads.head import TorchHead
from draftscope.app.models.pytorch.loading import TorchModel
from draftscope.app.models.pytorch.network import KVCache, TreeLayout
from draftscope.app.models.pytorch.networks.stock import StockCache, StockNetwork, additive_mask, pack_linears
from draftscope.app.progress import Monitor
from draftscope.app.trace.events import ModelInfo

_QWEN_NAMES = {
    "enorm.": "mtp.pre_fc_norm_embedding.",
    "hnorm.": "mtp.pre_fc_norm_hidden.",
    "eh_proj.": "mtp.fc.",
    "mtp_block.": "mtp.layers.0.",
    "post_norm.": "mtp.norm.",
}


def _read_tensor(checkpoint: Checkpoint, name: str) -> Tensor:
    """A tensor by transformers' name. That stacks the experts' matrices, which a checkpoint may store apart."""
    experts, _, matrix = name.rpartition(".")
    parts = ("gate_proj", "up_proj") if matrix == "gate_up_proj" else (matrix,)
    count = sum(key.startswith(f"{experts}.") and key.endswith(f".{parts[0]}.weight") for key in checkpoint.shapes)
    if name in checkpoint or not experts.endswith(".experts") or not count:
        return checkpoint[name]
    return torch.stack(
        [torch.cat([checkpoint.mapped(f"{experts}.{index}.{part}.weight") for part in parts]) for index in range(count)]
    )


def _qwen_layer(target: TorchModel, model: Any) -> Any:
    """Qwen's `mtp.*` tensors as a layer. transformers drops them, but they fit its own MTP layer."""
    config = copy.deepcopy(model.config.get_text_config())
    decoder = model.get_decoder()
    config.layer_types = ["full_attention"]
    config.num_hidden_layers = 1
    layer = MtpLayer(config, type(decoder.layers[-1]), type(decoder.norm), layer_idx=0)
    stored = {}
    for name in layer.state_dict():
        prefix = name[: name.index(".") + 1]
        stored[name] = _read_tensor(target.checkpoint, _QWEN_NAMES[prefix] + name.removeprefix(prefix))
    layer.load_state_dict(stored)
    return layer


class NativeHead(TorchHead):
    """A checkpoint's own MTP head. Of several MTP layers, the first is applied again for each further guess."""

    def __init__(self, target: TorchModel, int8: bool) -> None:
        assert isinstance(target.network, StockNetwork)
        self._network = target.network
        model = target.network.model
        try:
            qwen = "mtp.fc.weight" in target.checkpoint
            layer = _qwen_layer(target, model) if qwen else MtpModel.from_pretrained(model).layers[0]
        except (RuntimeError, ValueError, AttributeError) as error:
            raise BadInputError(f"Can't load the MTP head of {target.name}: {first_line(error)}") from error
        self._layer = layer.to(target.device, target.dtype).eval().requires_grad_(False)
        self._rotary = model.get_decoder().rotary_emb
        self._output = model.get_output_embeddings()
        self._rotary_axes = (3,) if qwen else ()  # Qwen3.5 gives a position for time, height and width
        parameters = sum(parameter.numel() for parameter in self._layer.parameters())
        pack = target.new_packer(int8)
        if target.spec.kernels != "stock" and target.device.type == "cpu":
            pack_linears(self._layer, "the MTP head", pack, Monitor())
        memory = pack.packed_bytes + sum(parameter.nbytes for parameter in self._layer.parameters())
        self.info = ModelInfo(f"{target.name}'s own MTP head", pack.label, memory, 1, parameters)

    def new_cache(self) -> StockCache:
        return StockCache(DynamicCache(), rollback=1)

    def new_output(self) -> "NativeHead":
        return self

    def admit(self, tokens: Sequence[int]) -> None:
        """Does nothing: it guesses from the whole vocabulary."""

    def logits(self, states: Tensor) -> Tensor:
        logits: Tensor = self._output(states)
        return logits

    def forward(self, hidden: Tensor, tokens: Sequence[int], cache: KVCache, tree: TreeLayout | None = None) -> Tensor:
        assert isinstance(cache, StockCache)
        if tree is None:
            slots = torch.arange(cache.length + len(tokens))
            tree = TreeLayout(slots[cache.length :], slots <= slots[cache.length :, None])
        positions = tree.positions[None].to(hidden.device) + 1  # those of the tokens, not of the states
        embedded = self._network.embed(torch.tensor([tokens]))
        states: Tensor = self._layer(
            embedded,
            hidden[None],
            position_embeddings=self._rotary(embedded, positions.expand(*self._rotary_axes, 1, -1)),
            attention_mask=additive_mask(tree.visible, hidden),
            position_ids=positions,
            cache=cache.inner,
        )
        cache.after_pass()
        return states[0]
