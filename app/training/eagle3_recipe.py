"""Training an EAGLE-3 head, and writing it in the layout that llama.cpp and vLLM read."""

from pathlib import Path
from typing import Any, ClassVar

import msgspec
import safetensors.torch
import torch
from torch import Tensor

from draftscope.app.errors import BadInputError
from draftscope.app.models.learned.card import HeadCard
from draftscope.app.models.pytorch.loading import TorchModel
from draftscope.app.models.pytorch.network import Taps
from draftscope.app.storage.files import MEGABYTE, read_text, write_atomically
from draftscope.app.training.eagle3_module import TAPS, Eagle3Module, eagle3_shape
from draftscope.app.training.unrolling import HeadModule

_CONFIG_FILE = "config.json"
_WEIGHTS_FILE = "model.safetensors"


class _Config(msgspec.Struct):
    draftscope: HeadCard


def _taps(layers: int) -> Taps:
    """EAGLE-3's usual three, unless the target is too shallow for them to differ."""
    usual = (2, layers // 2, layers - 3)
    return usual if usual[0] < usual[1] < usual[2] else (0, layers // 2, layers - 1)


class Eagle3Recipe:
    files: ClassVar[tuple[str, ...]] = (_WEIGHTS_FILE, _CONFIG_FILE)
    draft_vocabulary: ClassVar[int] = 16_384
    batch_tokens: ClassVar[int] = 1600
    deeper_shares: ClassVar[tuple[float, ...]] = (0.25, 0.5, 0.4)
    deeper_from: ClassVar[float] = 0.45

    def __init__(self, target: TorchModel, width: int | None = None) -> None:
        if target.info.layers < TAPS:
            raise BadInputError(f"An EAGLE-3 head reads three layers, and {target.name} has {target.info.layers}.")
        self._target = target
        self.shape = eagle3_shape(target.network.hidden_size)
        self.taps = _taps(target.info.layers)

    def new_module(self) -> HeadModule:
        return Eagle3Module(self.shape)

    def _config(self, draft_vocabulary: int, card: HeadCard) -> dict[str, Any]:
        shape = self.shape
        return {
            "architectures": ["LlamaForCausalLMEagle3"],
            "model_type": "llama",
            "num_hidden_layers": 1,
            "hidden_size": shape.width,
            "intermediate_size": shape.mlp,
            "hidden_act": "silu",
            "num_attention_heads": shape.heads,
            "num_key_value_heads": shape.kv_heads,
            "head_dim": shape.head_size,
            "rms_norm_eps": shape.epsilon,
            "rope_theta": Eagle3Module.rotary_base,
            "max_position_embeddings": self._target.context,
            "vocab_size": self._target.vocabulary_size,
            "draft_vocab_size": draft_vocabulary,
            "eagle_aux_hidden_state_layer_ids": self.taps,
            "tie_word_embeddings": False,
            "torch_dtype": "float16",
            "draftscope": card,
        }

    def write(self, folder: Path, module: HeadModule, frequent: Tensor, card: HeadCard) -> None:
        assert isinstance(module, Eagle3Module)
        ids = frequent.sort().values
        weights = module.standard_weights() | {
            "lm_head.weight": self._target.network.output_rows(ids).to("cpu", torch.float16),
            "d2t": ids - torch.arange(len(ids)),
            "t2d": torch.zeros(self._target.vocabulary_size, dtype=torch.bool).index_fill_(0, ids, True),
        }
        write_atomically(folder / _WEIGHTS_FILE, safetensors.torch.save(weights, {"format": "pt"}))
        config = msgspec.json.encode(self._config(len(ids), card))
        write_atomically(folder / _CONFIG_FILE, msgspec.json.format(config) + b"\n")

    def read_card(self, folder: Path) -> HeadCard:
        try:
            return msgspec.json.decode(read_text(folder / _CONFIG_FILE, MEGABYTE, "config"), type=_Config).draftscope
        except msgspec.DecodeError as error:
            raise BadInputError(f"{folder / _CONFIG_FILE} is damaged: {error}.") from error


RECIPE = Eagle3Recipe
