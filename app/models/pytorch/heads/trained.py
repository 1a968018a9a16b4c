"""A head made by `train`, on the same kernels as its target."""

from collections.abc import Sequence
from pathlib import Path

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from draftscope.app.errors import BadInputError, first_line
from draftscope.app.kernels.linear import Linear
from draftscope.app.models.learned.card import CARD_FILE, WEIGHTS_FILE, HeadShape, read_card
from draftscope.app.models.pytorch.heads.head import TorchHead
from draftscope.app.models.pytorch.layers.block import Block, BlockShape, rotary_frequencies
from draftscope.app.models.pytorch.layers.building import build_stack
from draftscope.app.models.pytorch.loading import TorchModel
from draftscope.app.models.pytorch.network import KVCache, Network, TreeLayout
from draftscope.app.trace.events import ModelInfo


class PartialOutput:
    """Frequent tokens plus those of this run's text. The whole output head would cost more than the layer."""

    def __init__(self, network: Network, frequent: Tensor, product: Linear) -> None:
        self._network = network
        self._product = product
        self._ids = frequent
        self._known = set(frequent.tolist())
        self._extra_rows = network.output_rows(frequent[:0]).float()

    def admit(self, tokens: Sequence[int]) -> None:
        if new := sorted(set(tokens) - self._known):
            ids = torch.tensor(new, device=self._ids.device)
            self._known.update(new)
            self._ids = torch.cat([self._ids, ids])
            self._extra_rows = torch.cat([self._extra_rows, self._network.output_rows(ids).float()])

    def logits(self, states: Tensor) -> Tensor:
        scores = torch.cat([self._product(states).float(), states.float() @ self._extra_rows.to(states.device).T], 1)
        logits = scores.new_full((len(states), self._network.vocabulary_size), -torch.inf)
        return logits.index_copy_(1, self._ids, scores)


class TrainedHead(TorchHead):
    """An MTP head in Draftscope's own format."""

    portable = False

    def __init__(self, name: str, shape: HeadShape, weights: dict[str, Tensor], target: TorchModel, int8: bool) -> None:
        pack = target.new_packer(int8)
        self._network = target.network
        self._shape = shape
        self._embedding_norm, self._hidden_norm, attention_norm, mlp_norm, self._norm = (
            pack.place(weights[f"{norm}.weight"])
            for norm in ("embedding_norm", "hidden_norm", "attention_norm", "mlp_norm", "norm")
        )
        self._fc, qkv, out, gate_up, down = (
            pack(weights[f"{matrix}.weight"]) for matrix in ("fc", "qkv", "out", "gate_up", "down")
        )
        self._widen = pack(weights["widen.weight"]) if shape.width != shape.hidden else None
        layer = BlockShape(shape.width, shape.heads, shape.kv_heads, shape.head_size, shape.epsilon)
        block = Block(layer, attention_norm, qkv, out, mlp_norm, gate_up, down)
        self._stack = build_stack([block], rotary_frequencies(shape.head_size), pack.graphs)
        self._frequent = weights["frequent_tokens"].long().to(target.device)
        self._frequent_product = pack(target.network.output_rows(self._frequent))
        parameters = sum(tensor.numel() for tensor in weights.values() if tensor.is_floating_point())
        self.info = ModelInfo(
            name, f"{pack.label}, {len(self._frequent):,} frequent tokens", pack.packed_bytes, 1, parameters
        )

    def _normalized(self, x: Tensor, weight: Tensor) -> Tensor:
        return torch.rms_norm(x, (x.shape[-1],), weight, self._shape.epsilon)

    def new_cache(self) -> KVCache:
        return self._stack.new_cache()

    def new_output(self) -> PartialOutput:
        return PartialOutput(self._network, self._frequent, self._frequent_product)

    def forward(self, hidden: Tensor, tokens: Sequence[int], cache: KVCache, tree: TreeLayout | None = None) -> Tensor:
        embedded = self._normalized(self._network.embed(torch.tensor(tokens)), self._embedding_norm)
        x = self._fc(torch.cat([embedded, self._normalized(hidden, self._hidden_norm)], dim=-1))
        x = self._stack.run(x[None], cache, tree)[0]
        return self._normalized(self._widen(x) if self._widen else x, self._norm)


def load_trained_head(folder: Path, target: TorchModel, int8: bool) -> TrainedHead:
    card = read_card(folder)
    if card.fingerprint != target.fingerprint():
        raise BadInputError(
            f"The MTP head in {folder} was trained for {card.target}, and {target.name} has other weights. "
            "Use it with its own target, or train one for this with `draftscope train`."
        )
    try:
        weights = safetensors.torch.load_file(folder / WEIGHTS_FILE, backend="pread")  # Windows locks a mapping
        wrong = [name for name, size in card.shape.tensor_sizes().items() if weights[f"{name}.weight"].shape != size]
        if wrong or card.shape.hidden != target.network.hidden_size:
            raise BadInputError(f"The MTP head in {folder} is damaged: its weights don't match its {CARD_FILE}.")
        return TrainedHead(f"MTP head for {card.target}", card.shape, weights, target, int8)
    except (OSError, SafetensorError, KeyError, IndexError) as error:
        raise BadInputError(f"The MTP head in {folder} is damaged: {first_line(error)}") from error
