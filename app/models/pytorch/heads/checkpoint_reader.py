"""What EAGLE-3 and DFlash share: turning a published checkpoint into blocks on its target's kernels."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from draftscope.app.drafters.registry import DRAFTERS
from draftscope.app.errors import BadInputError, first_line
from draftscope.app.kernels.linear import Linear
from draftscope.app.models.hub.layout import CONFIG
from draftscope.app.models.learned.config import LearnedConfig, TargetShape, read_learned_config
from draftscope.app.models.pytorch.heads.tensors import Tensors, draft_vocabulary
from draftscope.app.models.pytorch.layers.block import Block, BlockShape, rotary_frequencies
from draftscope.app.models.pytorch.loading import TorchModel
from draftscope.app.models.pytorch.networks.lean import LeanNetwork
from draftscope.app.trace.events import ModelInfo


class CutOutput:
    """An output layer over part of the vocabulary. The other tokens can't be guessed."""

    def __init__(self, product: Linear, ids: Tensor | None, vocabulary_size: int) -> None:
        self._product = product
        self._ids = ids
        self._size = vocabulary_size
        self.label = "" if ids is None else f", {len(ids):,} draft tokens"

    def logits(self, states: Tensor, multiplier: float = 1.0, soft_cap: float = 0.0) -> Tensor:
        scores = self._product(states)
        if multiplier != 1:
            scores = scores * multiplier
        if soft_cap > 0:
            scores = (scores / soft_cap).tanh() * soft_cap
        if self._ids is None:
            return scores
        logits = scores.new_full((len(scores), self._size), -torch.inf)
        return logits.scatter_(1, self._ids.expand_as(scores), scores)


def _rotary(config: LearnedConfig, folder: Path) -> tuple[Tensor, float]:
    """The frequencies, and the factor by which YaRN lengthens what is rotated."""
    rope = {"rope_theta": 10_000.0} | config.rope_parameters
    kind = rope["rope_type"] = rope.get("rope_type") or rope.get("type") or "default"
    try:
        if kind in ("default", "mrope"):  # for text, all of mrope's axes have the same position
            rotated = int(config.head_size * rope.get("partial_rotary_factor", 1))
            frequencies = rotary_frequencies(rotated, rope["rope_theta"])
            factor = 1.0
        else:
            from transformers import LlamaConfig  # slow to import
            from transformers.modeling_rope_utils import ROPE_INIT_FUNCTIONS

            sizes = {"head_dim": config.head_size, "max_position_embeddings": config.max_position_embeddings}
            frequencies, factor = ROPE_INIT_FUNCTIONS[kind](LlamaConfig(rope_parameters=rope, **sizes))
        if 2 * len(frequencies) > config.head_size or not frequencies.isfinite().all():
            raise ValueError("they give no usable frequencies")
    except Exception as error:
        raise BadInputError(f"Can't use the RoPE settings in {folder / CONFIG}: {first_line(error)}") from error
    return frequencies, float(factor)


def check_target(name: str, config: LearnedConfig, target: TorchModel) -> None:
    shape = TargetShape(target.network.hidden_size, target.info.layers, target.vocabulary_size)
    differences = config.differences(shape)
    if not differences and config.draftscope.fingerprint not in ("", target.fingerprint()):
        differences = ["other weights"]
    if differences:
        made_for = f"{config.trained_for}, which has" if config.trained_for else "one with"
        raise BadInputError(
            f"{name} can't draft for {target.name}. It was made for another target: "
            f"{made_for} {'; '.join(differences)}."
        )


class CheckpointReader:
    """Packs one published drafter for its target's kernels."""

    def __init__(self, kind: str, name: str, folder: Path, target: TorchModel, int8: bool) -> None:
        self.config = config = read_learned_config(folder)
        if config.kind != kind:
            raise BadInputError(f"{name} is {DRAFTERS[config.kind].indefinite}, not {DRAFTERS[kind].indefinite}.")
        check_target(name, config, target)
        self._name = name
        self._target = target
        self._int8 = int8
        self.tensors = Tensors(folder)
        self.pack = target.new_packer(int8)
        self._pack_exactly = target.new_packer()
        self.taps = config.taps(target.info.layers)
        self.tapped_width = len(self.taps) * config.target_width
        size = config.head_size
        self.shape = BlockShape(
            config.hidden_size, config.num_attention_heads, config.kv_heads, size, config.rms_norm_eps
        )
        frequencies, self._rotary_factor = _rotary(config, folder)
        # Blocks want rotary partners side by side. The rest of a head turns at frequency zero.
        self._rotated = 2 * len(frequencies)
        self._order = torch.cat(
            [torch.arange(self._rotated).view(2, -1).T.flatten(), torch.arange(self._rotated, size)]
        )
        self.frequencies = torch.nn.functional.pad(frequencies, (0, size // 2 - len(frequencies))).to(target.device)

    def norm(self, name: str, size: int = 0) -> Tensor:
        return self.pack.place(self.tensors.take(f"{name}.weight", size or self.shape.width))

    def _affine(self, name: str, outputs: int, inputs: int) -> tuple[Tensor, Tensor | None]:
        return self.tensors.take(f"{name}.weight", outputs, inputs), self.tensors.take_any(f"{name}.bias", outputs)

    def fusion(self) -> Linear:
        """The product that fuses the taps. It is never in int8: they differ too much in magnitude to share a scale."""
        return self._pack_exactly(*self._affine("fc", self.shape.width, self.tapped_width))

    def _for_rotation(self, rows: Tensor, lengthen: bool) -> Tensor:
        heads: Tensor = rows.unflatten(0, (-1, self.shape.head_size))[:, self._order]
        if lengthen and self._rotary_factor != 1:
            heads = heads.float()
            heads[:, : self._rotated] *= self._rotary_factor
        return heads.flatten(0, 1)

    def _has_qk_norm(self, layer: int) -> bool:
        return f"layers.{layer}.self_attn.q_norm.weight" in self.tensors.shapes

    def fused(self, projections: Sequence[tuple[int, str]], inputs: int) -> Linear:
        """One product for several projections, each given by its layer and its name."""
        shape = self.shape
        weights = []
        biases = []
        queries = shape.heads * shape.head_size
        keys = shape.kv_heads * shape.head_size
        for layer, name in projections:
            prefix = f"layers.{layer}.{'self_attn' if name in ('q', 'k', 'v') else 'mlp'}.{name}_proj"
            outputs = {"q": queries, "k": keys, "v": keys}.get(name, self.config.intermediate_size)
            weight, bias = self._affine(prefix, outputs, inputs)
            bias = torch.zeros(outputs) if bias is None else bias.float()
            if name in ("q", "k"):
                weight, bias = (self._for_rotation(each, not self._has_qk_norm(layer)) for each in (weight, bias))
            weights.append(weight)
            biases.append(bias)
        bias = torch.cat(biases)
        return self.pack(torch.cat(weights), bias if bias.any() else None)

    def _qk_norm(self, layer: int) -> Tensor | None:
        if not self._has_qk_norm(layer):
            return None
        shape = self.shape
        names = (f"layers.{layer}.self_attn.{each}_norm.weight" for each in "qk")
        query, key = (self._for_rotation(self.tensors.take(name, shape.head_size), True) for name in names)
        return self.pack.place(torch.stack([query] * shape.heads + [key] * shape.kv_heads)[:, None])

    def block(self, layer: int, inputs: int = 0) -> Block:
        """One packed layer. `inputs` is the width that its attention reads, if that isn't the layer's own."""
        shape = self.shape
        prefix = f"layers.{layer}."
        return Block(
            shape,
            attention_norm=self.norm(f"{prefix}input_layernorm"),
            qkv=self.fused([(layer, "q"), (layer, "k"), (layer, "v")], inputs or shape.width),
            out=self.pack(*self._affine(f"{prefix}self_attn.o_proj", shape.width, shape.heads * shape.head_size)),
            mlp_norm=self.norm(f"{prefix}post_attention_layernorm"),
            gate_up=self.fused([(layer, "gate"), (layer, "up")], shape.width),
            down=self.pack(*self._affine(f"{prefix}mlp.down_proj", shape.width, self.config.intermediate_size)),
            qk_norm=self._qk_norm(layer),
        )

    def _own(self, name: str, rows: int) -> Tensor | None:
        """The drafter's own tensor, or None if the target's is to serve, which it can only if they are equally wide."""
        can_borrow = self.shape.width == self.config.target_width
        return (self.tensors.take_any if can_borrow else self.tensors.take)(name, rows, self.shape.width)

    def embedding(self) -> Callable[[Tensor], Tensor]:
        """Plain rows, without the scale that some families put on them."""
        network = self._target.network
        device = self.pack.device
        dtype = self.pack.dtype
        table = self._own("embed_tokens.weight", network.vocabulary_size)
        if table is None and isinstance(network, LeanNetwork):
            return network.embed
        if table is None:
            table = network.model.get_input_embeddings().weight  # type: ignore[attr-defined]
        return partial(_looked_up, table.to(device), dtype)

    def output(self) -> CutOutput:
        network = self._target.network
        size = self._target.vocabulary_size
        ids = draft_vocabulary(self._name, self.tensors, size)
        rows = self._own("lm_head.weight", size if ids is None else len(ids))
        if rows is None and ids is None and not self._int8:
            return CutOutput(network.output, None, size)
        if rows is None:
            rows = network.output_rows(torch.arange(size) if ids is None else ids)
        return CutOutput(self.pack(rows), None if ids is None else ids.to(self.pack.device), size)

    def info(self, output: CutOutput, block_size: int = 0) -> ModelInfo:
        """Describes the drafter. Call it last, since it refuses any tensor that hasn't been taken."""
        config = self.config
        tensors = self.tensors
        tensors.check_all_taken(DRAFTERS[config.kind].indefinite)
        counted = (shape for name, shape in tensors.shapes.items() if name.endswith((".weight", ".bias")))
        # A name is all that tells another target of the same shape from a fine-tune or a copy.
        doubtful = config.verifier and Path(config.verifier).name.lower() != Path(self._target.name).name.lower()
        note = f"{self._name} was trained for {config.verifier}, and may guess badly for another."
        return ModelInfo(
            self._name,
            self.pack.label + output.label,
            self.pack.packed_bytes + self._pack_exactly.packed_bytes,
            config.num_hidden_layers,
            sum(map(math.prod, counted)),
            notes=(note,) if doubtful else (),
            taps=self.taps,
            block_size=block_size,
        )


def _looked_up(table: Tensor, dtype: torch.dtype, ids: Tensor) -> Tensor:
    return table[ids.to(table.device)].to(dtype)
