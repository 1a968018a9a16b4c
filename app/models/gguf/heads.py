"""GGUF files that hold only a drafter for some target. Of the programs here, only llama-server runs them."""

from draftscope.app.drafters.kind import LLAMA_CPP, DrafterKind
from draftscope.app.drafters.mtp import MTP
from draftscope.app.drafters.registry import DRAFTERS
from draftscope.app.errors import BadInputError
from draftscope.app.models.gguf.files import ModelFiles

ASSISTANT = "Gemma 4's assistant, an MTP head that reads its target's KV cache"

_LEARNED = {kind.gguf_architecture: kind for kind in DRAFTERS.values() if kind.gguf_architecture}


def is_assistant(files: ModelFiles) -> bool:
    return files.header.architecture == "gemma4-assistant"


def head_kind(files: ModelFiles) -> DrafterKind | None:
    """The drafter in the file, if that is all that it holds."""
    lacks_model = not any(name.startswith("blk.0.") for name in files.shapes)
    if is_assistant(files) or (files.mtp_parameters and lacks_model):
        return DRAFTERS[MTP]
    return _LEARNED.get(files.header.architecture)


def check_is_no_head(files: ModelFiles) -> None:
    if kind := head_kind(files):
        raise BadInputError(
            f"{files.header.path} is {ASSISTANT if is_assistant(files) else kind.indefinite}, not a language model. "
            "Only llama-server runs such a file: give it to `tune --llama-server` as the draft model, or start "
            f"llama-server with `--spec-type {kind.engine_names[LLAMA_CPP]} -md FILE` and give that as --server."
        )


def _state_width(files: ModelFiles) -> int:
    """Of the hidden states that pass from a target to its MTP head."""
    header = files.header
    return header.of_architecture("embedding_length_out") or header.of_architecture("embedding_length")


def mtp_mismatch(target: ModelFiles, head: ModelFiles) -> str | None:
    """Why a separate MTP head isn't the target's. On some of these, llama-server aborts."""
    family = "gemma4" if is_assistant(head) else head.header.architecture
    if family != target.header.architecture:
        return f"It was made for a {family} target, and this is {target.header.architecture}."
    if _state_width(head) != _state_width(target):
        return f"It was made for a target of width {_state_width(head):,}, and this has {_state_width(target):,}."
    made_for, given = (each.header.length("tokenizer.ggml.tokens") for each in (head, target))
    if made_for != given:
        return f"It was made for a target with {made_for:,} tokens, and this has {given:,}."
    return None
