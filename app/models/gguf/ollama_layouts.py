"""The GGUF files that Ollama lays out in its own way, and translates as it loads them. Stock llama.cpp doesn't.

Ollama's `llama/compat` has the list. Many of its marks do llama.cpp no harm, and only those that do are here.
"""

from draftscope.app.models.gguf.files import ModelFiles

_OWN_ARCHITECTURES = {
    "deepseekocr",
    "glm4moelite",
    "glmocr",
    "gptoss",
    "mllama",
    "nemotron_h_omni",
    "olmo3",
    "qwen25vl",
}
_QWEN_3_5 = ("qwen35", "qwen35moe")
_QWEN_3_VL = ("qwen3vl", "qwen3vlmoe")
_WITH_EXTRAS = ("gemma3", "gemma3n", "gemma4", "llama4", "mistral3", "nemotron_h_moe", *_QWEN_3_5, *_QWEN_3_VL)
_EXTRA_TENSORS = ("v.", "a.", "mm.", "mtp.", "model.vision_tower.")  # llama.cpp refuses a tensor that it doesn't use
_RENAMED_TENSORS = {
    "laguna": ".attn_g.weight",
    "nemotron_h_moe": ".ffn_latent_in.weight",
    **dict.fromkeys(("qwen3next", *_QWEN_3_5), ".ssm_dt"),
}
_NEEDED_KEYS = {"gemma3": "attention.layer_norm_rms_epsilon", **dict.fromkeys(_QWEN_3_VL, "rope.dimension_sections")}
# Ollama's key, and the one that llama.cpp reads in its place or else takes a default for.
_RENAMED_KEYS = {
    "gemma3.rope.global.freq_base": "gemma3.rope.freq_base",
    "laguna.rope.swa.dimension_count": "laguna.rope.dimension_count_swa",
    "laguna.rope.swa.freq_base": "laguna.rope.freq_base_swa",
    "mistral3.rope.scaling.mscale_all_dim": "mistral3.rope.scaling.yarn_log_multiplier",
    "mistral3.rope.scaling_beta": "mistral3.attention.temperature_scale",
}


def _stray_tensor(files: ModelFiles) -> str | None:
    architecture = files.header.architecture
    shapes = files.shapes
    if architecture == "lfm2" and "output_norm.weight" in shapes and "token_embd_norm.weight" not in shapes:
        return "output_norm.weight"
    starts = _EXTRA_TENSORS if architecture in _WITH_EXTRAS else ()
    end = _RENAMED_TENSORS.get(architecture, ())
    return next((name for name in shapes if name.startswith(starts) or name.endswith(end)), None)


def ollama_only_reason(files: ModelFiles) -> str | None:
    """What in the header keeps llama.cpp from loading the file, if it is one of Ollama's ways."""
    header = files.header
    architecture = header.architecture
    if architecture in _OWN_ARCHITECTURES:
        return f"its architecture is called `{architecture}`"
    if tensor := _stray_tensor(files):
        return f"it has the tensor `{tensor[:60]}`"
    if architecture in _NEEDED_KEYS and (key := f"{architecture}.{_NEEDED_KEYS[architecture]}") not in header.fields:
        return f"it lacks `{key}`"
    if architecture in _QWEN_3_5 and header.length(key := f"{architecture}.rope.dimension_sections") == 3:
        return f"its `{key}` has three numbers"
    if architecture in ("gemma3", "gemma3n"):
        embeddings = (files.shapes.get(f"{name}.weight") for name in ("token_embd", "per_layer_token_embd"))
        if any(shape and shape[-1] < header.length("tokenizer.ggml.tokens") for shape in embeddings):
            return "it has more tokens than embeddings"
    return None


def layout_notes(files: ModelFiles) -> list[str]:
    """Warns of a file that llama.cpp loads, but reads differently than Ollama does."""
    header = files.header
    unread = [key for key, usual in _RENAMED_KEYS.items() if key in header.fields and usual not in header.fields]
    if header.architecture == "gemma4" and header.text("tokenizer.ggml.model") == "llama":
        unread.append("tokenizer")
    if not unread:
        return []
    return [f"Only Ollama reads its {', '.join(unread)} as meant, so the text may be worse here than there."]
