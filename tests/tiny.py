"""Tiny models with random weights, in the real layouts of their families."""

import copy
import os
from functools import cache

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from draftscope.app.engine import prerequisites
from draftscope.app.engine.plan import resolve
from draftscope.app.engine.request import Request
from draftscope.app.models.registry import format_of
from draftscope.app.progress import Monitor
from draftscope.app.settings.schema import Settings

LETTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+"
END = 63
DEVICE = os.environ.get("TEST_DEVICE", "cpu")
PROMPT = "thequickbrownfoxj"
BARE_TEMPLATE = "{% for message in messages %}{{ message.content }}{% endfor %}"

SIZES = {
    "vocab_size": 64,
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "head_dim": 16,
    "max_position_embeddings": 256,
    "bos_token_id": None,
    "eos_token_id": None,
    "pad_token_id": None,
}
EXPERTS = {"num_experts_per_tok": 2, "moe_intermediate_size": 32}
QWEN3_5 = {
    "layer_types": ["linear_attention", "full_attention"],
    "linear_key_head_dim": 16,
    "linear_value_head_dim": 16,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 2,
    "head_dim": 32,
    "rope_parameters": {
        "rope_type": "default",
        "rope_theta": 1e4,
        "partial_rotary_factor": 0.5,
        "mrope_section": [3, 3, 2],
    },
}
GLM = EXPERTS | {"n_routed_experts": 4, "n_group": 1, "topk_group": 1}
DEEPSEEK = GLM | {
    "kv_lora_rank": 16,
    "q_lora_rank": 16,
    "qk_rope_head_dim": 8,
    "qk_nope_head_dim": 8,
    "v_head_dim": 16,
    "head_dim": 8,
    "num_key_value_heads": 2,
    "first_k_dense_replace": 1,
}

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


def letter_tokenizer(letters=LETTERS):
    """One token a letter, so that a prompt of n letters is n tokens."""
    tokenizer = Tokenizer(models.BPE({letter: index for index, letter in enumerate(letters)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(["<end>"])
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, chat_template=BARE_TEMPLATE)


@torch.no_grad()
def randomize(module):
    """Default weights are so small that attention and position would barely matter."""
    for name, parameter in module.named_parameters():
        if parameter.dim() > 1:
            parameter.normal_(0, 1.3 / parameter.shape[-1] ** 0.5)
        elif "norm" in name or name.endswith("bias"):
            parameter.add_(torch.randn_like(parameter) * 0.2)
    return module


def random_model(kind="llama", seed=0, **options):
    torch.manual_seed(seed)
    sizes = {name: value for name, value in (SIZES | options).items() if value != "default"}
    return randomize(AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **sizes))).eval()


@torch.no_grad()
def perturbed(model, amount=0.08):
    """Two unrelated random models never agree. This one mostly does."""
    torch.manual_seed(1)
    twin = copy.deepcopy(model)
    for parameter in twin.parameters():
        if parameter.dim() > 1:
            parameter.add_(torch.randn_like(parameter) * parameter.std() * amount)
    return twin


def save(model, folder, letters=LETTERS):
    model.save_pretrained(folder)
    letter_tokenizer(letters).save_pretrained(folder)
    return str(folder)


def save_pair(model, folder):
    target, draft = save(model, folder / "target"), save(perturbed(model), folder / "draft")
    return Settings(target=target, draft_model=draft, prompt=PROMPT, max_new_tokens=40, device=DEVICE)


@cache
def reference_model(name):
    return AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)


@cache
def _generated(name, prompt_ids, tokens, penalty):
    ids = torch.tensor([prompt_ids])
    output = reference_model(name).generate(
        ids, attention_mask=torch.ones_like(ids), max_new_tokens=tokens, do_sample=False, repetition_penalty=penalty
    )
    return output[0, len(prompt_ids) :]


def plain_generate(settings, prompt_ids):
    """transformers' own greedy output in float32, which every run has to equal."""
    penalty = float(settings.repetition_penalty)
    return _generated(settings.target, tuple(prompt_ids), settings.max_new_tokens, penalty).tolist()


def run(engine, settings, **request):
    return engine.trace(Request(settings, **request), Monitor())


def run_exactly(engine, settings):
    trace = run(engine, settings)
    assert trace.tokens == plain_generate(settings, trace.header.prompt_ids)
    return trace


def load(engine, settings, monitor=None):
    monitor = monitor or Monitor()
    return engine.load(resolve(settings, monitor), monitor)


def load_target(engine, settings, monitor=None):
    return load(engine, settings.without_guesses(), monitor).target


def missing_downloads(settings):
    return prerequisites.missing_downloads(resolve(settings, Monitor()), Monitor())


def download_size(name):
    return format_of(name).missing_bytes(name, Monitor())
