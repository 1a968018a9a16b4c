"""A safetensors checkpoint and its config, as the lean pass asks for them."""

from typing import Any

from torch import Tensor

from draftscope.app.errors import BadInputError
from draftscope.app.models.pytorch.checkpoint import Checkpoint
from draftscope.app.models.pytorch.layers.block import BlockShape, rotary_frequencies
from draftscope.app.models.pytorch.networks.lean import EMBEDDING, OUTPUT


def supports(config: Any, checkpoint: Checkpoint) -> bool:
    return (
        config.model_type in ("llama", "mistral", "qwen2", "qwen3")
        and config.hidden_act == "silu"
        and not getattr(config, "sliding_window", None)
        and config.rope_parameters["rope_type"] in ("default", "linear", "llama3")
        and config.rope_parameters.get("partial_rotary_factor", 1) == 1
        and EMBEDDING in checkpoint
    )


def _check_sizes(checkpoint: Checkpoint, prefix: str, shape: BlockShape) -> None:
    """Refuses a layer whose tensors have the wrong sizes, since compiled code takes them on trust."""
    width = shape.width
    queries = shape.heads * shape.head_size
    keys = shape.kv_heads * shape.head_size
    inner = checkpoint.shapes.get(f"{prefix}mlp.up_proj.weight", [0])[0]
    expected = {
        "input_layernorm": [width],
        "post_attention_layernorm": [width],
        "self_attn.q_proj": [queries, width],
        "self_attn.k_proj": [keys, width],
        "self_attn.v_proj": [keys, width],
        "self_attn.o_proj": [width, queries],
        "mlp.gate_proj": [inner, width],
        "mlp.down_proj": [width, inner],
    }
    wrong = [name for name, size in expected.items() if checkpoint.shapes.get(f"{prefix}{name}.weight", size) != size]
    if wrong or shape.heads % shape.kv_heads or checkpoint.shapes[EMBEDDING][1] != width:
        raise BadInputError(f"The weights in {checkpoint.folder} don't match its config.json.")


class CheckpointWeights:
    """The `LeanWeights` of a checkpoint that the lean pass `supports`."""

    pairs_neighbours = False

    def __init__(self, config: Any, checkpoint: Checkpoint) -> None:
        self._config = config
        self._checkpoint = checkpoint
        heads = config.num_attention_heads
        head_size = getattr(config, "head_dim", None) or config.hidden_size // heads
        self.shape = BlockShape(config.hidden_size, heads, config.num_key_value_heads, head_size, config.rms_norm_eps)
        self.layers: int = config.num_hidden_layers
        self.tied: bool = config.tie_word_embeddings and OUTPUT not in checkpoint
        for layer in range(self.layers):
            _check_sizes(checkpoint, f"model.layers.{layer}.", self.shape)

    def frequencies(self) -> Tensor:
        rope = self._config.rope_parameters
        if rope["rope_type"] == "default":
            return rotary_frequencies(self.shape.head_size, rope["rope_theta"])
        from transformers.modeling_rope_utils import ROPE_INIT_FUNCTIONS  # seconds of imports

        frequencies: Tensor = ROPE_INIT_FUNCTIONS[rope["rope_type"]](self._config)[0]
        return frequencies

    def __contains__(self, name: str) -> bool:
        return name in self._checkpoint

    def read(self, name: str) -> Tensor:
        return self._checkpoint[name]

    def view(self, name: str) -> Tensor:
        return self._checkpoint.mapped(name)
