"""Tiny EAGLE-3 and DFlash drafters in their published layouts, and references made of transformers' modules."""

import json
from functools import lru_cache

import safetensors.torch
import torch
from torch import nn
from transformers import AutoConfig, MuseGlimmerAssistantConfig, MuseGlimmerAssistantModel
from transformers.cache_utils import DFlashCache
from transformers.models.llama import modeling_llama as llama
from transformers.models.qwen3 import modeling_qwen3 as qwen3

from tests import tiny

LAYERS = 8  # of the target, so that the usual taps are three different layers
SIZES = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 4, "num_key_value_heads": 2}
SIZES |= {"head_dim": 16, "rms_norm_eps": 1e-5, "max_position_embeddings": 256}
MASK = 62


def save(folder, config, weights, pickled=False):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    weights = {name: tensor.detach().clone() for name, tensor in weights.items()}
    if pickled:
        torch.save(weights, folder / "pytorch_model.bin")
    else:
        safetensors.torch.save_file(weights, folder / "model.safetensors")
    return str(folder)


@lru_cache(maxsize=1)
def _inner_states(target, text):
    return target(torch.tensor([text]), output_hidden_states=True, tie_last_hidden_states=False).hidden_states


def tapped(target, text, taps):
    states = _inner_states(target, tuple(text))
    return torch.cat([states[tap][0] for tap in taps], -1)


class Eagle3(nn.Module):
    """Without a cache: every guess runs the layer over the whole text again."""

    def __init__(self, target, taps=(2, 4, 5), own=("lm_head",), draft_tokens=48, flags=(), family="llama", **layer):
        super().__init__()
        torch.manual_seed(2)
        self.targets, self.taps, self.flags = [target], taps, flags
        self.layer_config = SIZES | {"model_type": family, "vocab_size": 64, "num_hidden_layers": 1} | layer
        config = AutoConfig.for_model(**json.loads(json.dumps(self.layer_config)), attn_implementation="eager")
        width, self.window = config.hidden_size, layer.get("sliding_window", 10_000)
        decoder = llama.LlamaDecoderLayer if family == "llama" else qwen3.Qwen3DecoderLayer
        self.layers = nn.ModuleList(decoder(config, index) for index in range(config.num_hidden_layers))
        attention = self.layers[0].self_attn
        for name in ("q_proj", "k_proj", "v_proj"):
            setattr(attention, name, nn.Linear(2 * width, getattr(attention, name).out_features, config.attention_bias))
        self.layers[0].hidden_norm, self.norm = llama.LlamaRMSNorm(width, 1e-5), llama.LlamaRMSNorm(width, 1e-5)
        self.fc, self.rotary = nn.Linear(32 * len(taps), width, bias=False), llama.LlamaRotaryEmbedding(config)
        if "norm_before_fc" in flags:
            self.input_norm = llama.LlamaRMSNorm(32 * len(taps), 1e-5)
        if "fc_norm" in flags:
            self.fc_norm = nn.ModuleList(llama.LlamaRMSNorm(32, 1e-5) for _ in taps)
        if "embed_tokens" in own:
            self.embed_tokens = nn.Embedding(64, width)
        if "lm_head" in own:
            self.lm_head = nn.Linear(width, draft_tokens, bias=False)
        self.ids = torch.randperm(64)[:draft_tokens].sort().values
        tiny.randomize(self).eval()

    def weights(self, prefix):
        weights = {name.replace("layers.0.", prefix): tensor for name, tensor in self.state_dict().items()}
        mapping = {"d2t": self.ids - torch.arange(len(self.ids)), "t2d": torch.isin(torch.arange(64), self.ids)}
        return weights | (mapping if len(self.ids) < 64 else {})

    def save(self, folder, pickled=False, **fields):
        """As EAGLE and SpecForge do."""
        config = self.layer_config | {"architectures": ["LlamaForCausalLM"], "draft_vocab_size": len(self.ids)}
        return save(folder, config | fields, self.weights("midlayer."), pickled)

    def save_as_speculators(self, folder, **fields):
        config = {
            "architectures": ["Eagle3Speculator"],
            "speculators_model_type": "eagle3",
            "draft_vocab_size": len(self.ids),
            "eagle_aux_hidden_state_layer_ids": self.taps,
            "target_hidden_size": None,
            "transformer_layer_config": self.layer_config,
        }
        return save(folder, config | dict.fromkeys(self.flags, True) | fields, self.weights("layers.0."))

    def _layers(self, tokens, hidden):
        first, positions = self.layers[0], torch.arange(len(tokens))
        embedded = getattr(self, "embed_tokens", self.targets[0].get_input_embeddings())(torch.tensor(tokens))
        normed, distance = first.hidden_norm(hidden), positions[:, None] - positions
        placing = {
            "position_embeddings": self.rotary(hidden, positions[None]),
            "attention_mask": torch.where((distance >= 0) & (distance < self.window), 0, -torch.inf)[None, None],
        }
        attended = first.self_attn(torch.cat([first.input_layernorm(embedded), normed], -1)[None], **placing)[0]
        x = attended + (normed if "norm_before_residual" in self.flags else hidden)
        x = x + first.mlp(first.post_attention_layernorm(x))
        for layer in self.layers[1:]:
            x = layer(x, **placing)
        return x[0, -1:]

    @torch.no_grad()
    def logits(self, text, guessed):
        hidden = tapped(self.targets[0], text[:-1], self.taps)
        if "norm_before_fc" in self.flags:
            hidden = self.input_norm(hidden)
        if "fc_norm" in self.flags:
            hidden = torch.cat([norm(part) for norm, part in zip(self.fc_norm, hidden.split(32, -1), strict=True)], -1)
        hidden = self.fc(hidden)
        for count in range(len(guessed) + 1):
            state = self._layers([*text[1:], *guessed[:count]], hidden)
            hidden = torch.cat([hidden, self.norm(state) if "norm_output" in self.flags else state])
        rows = self.lm_head.weight if hasattr(self, "lm_head") else self.targets[0].lm_head.weight[self.ids]
        return torch.full((64,), -torch.inf).index_copy(0, self.ids, rows @ self.norm(state)[0])


class Dflash:
    """transformers' own DFlash model, without a cache."""

    def __init__(self, target, layer_ids=(1, 3, 5), block_size=5, window=None):
        torch.manual_seed(3)
        self.target, self.layer_ids, self.block_size = target, list(layer_ids), block_size
        self.layer_config = SIZES | {"num_hidden_layers": 2, "sliding_window": window or 10_000}
        self.layer_config["layer_types"] = ["sliding_attention" if window else "full_attention", "full_attention"]
        self.config = MuseGlimmerAssistantConfig(
            **self.layer_config, target_layer_ids=self.layer_ids, block_size=block_size, mask_token_id=MASK
        )
        self.model = tiny.randomize(MuseGlimmerAssistantModel(self.config)).eval()

    def weights(self):
        stored = self.model.state_dict().items()
        return {name.replace("encoder.", "").replace("output_norm_enc", "hidden_norm"): each for name, each in stored}

    def save(self, folder, **fields):
        """As its authors do."""
        config = self.layer_config | {
            "architectures": ["DFlashDraftModel"],
            "model_type": "qwen3",
            "vocab_size": 64,
            "rope_theta": 500_000,
            "rope_scaling": None,
            "num_target_layers": self.target.config.num_hidden_layers,
            "block_size": self.block_size,
            "dflash_config": {"mask_token_id": MASK, "target_layer_ids": self.layer_ids},
        }
        return save(folder, config | fields, self.weights())

    def save_as_speculators(self, folder):
        config = {
            "speculators_model_type": "dflash",
            "aux_hidden_state_layer_ids": [layer + 1 for layer in self.layer_ids],
            "block_size": self.block_size,
            "mask_token_id": MASK,
            "transformer_layer_config": self.layer_config | {"vocab_size": 64, "rope_theta": 500_000},
        }
        return save(folder, config, self.weights())

    def save_as_transformers(self, folder):
        self.model.save_pretrained(folder)
        return str(folder)

    @torch.no_grad()
    def logits(self, text, guessed):
        context = tapped(self.target, text[:-1], [layer + 1 for layer in self.layer_ids])
        block = self.target.get_input_embeddings()(torch.tensor([[text[-1], *[MASK] * (self.block_size - 1)]]))
        cache = DFlashCache(config=self.config)
        cache.set_previous_accepted_tokens(len(context))
        states = self.model(noise_embeds=block, context_hidden_states=context[None], cache=cache).last_hidden_state
        return self.target.lm_head(states[0, 1 + len(guessed)])
