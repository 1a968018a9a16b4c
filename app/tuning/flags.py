"""A choice as what to give each engine."""

import json
import os
import shlex
import subprocess
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from app.drafters.registry import DRAFTERS
from app.models.hub.layout import EAGLE3
from app.models.llamacpp import names
from app.settings.schema import Settings
from app.tuning.llama_flags import NEWEST, Dialect
from app.tuning.results import LLAMA_CPP, LOOKUP, MODEL, Choice, Flags, Source

_VLLM_METHODS = {MODEL: "draft_model", LOOKUP: "ngram", "mtp": "mtp", "eagle3": "eagle3", "dflash": "dflash"}
_EXPORT = "Write the bundled head with `draftscope export-head --out DIR`"
_PLAIN = "Leave speculation off."
_WITHOUT_LOOKUP = "This leaves out the lookup that was timed with it."
_FEWER_ACCEPTED = "accepts fewer guesses than the rejection sampling that was timed"


class Traits(Struct, frozen=True, kw_only=True):
    """What else about a timed choice decides the flags for it."""

    rejection_sampling: bool = False  # its guesses were drawn, and accepted with the chance p/q


_USUAL = Traits()


def _flags(engine: str, arguments: Sequence[str], measured: bool, remark: str = "") -> Flags:
    text = subprocess.list2cmdline(arguments) if os.name == "nt" else shlex.join(arguments)
    return Flags(engine, tuple(arguments), text, measured, remark)


def _lacks(engine: str, choice: Choice) -> Flags:
    return _flags(engine, [], False, f"It has nothing like {choice.source.name}.")


def for_llama_cpp(
    choice: Choice | None, traits: Traits = _USUAL, dialect: Dialect = NEWEST, measured: bool = False
) -> Flags:
    if choice is None:
        return _flags(LLAMA_CPP, [], measured, _PLAIN)
    if not dialect.takes(choice.source.drafter):
        return _lacks(LLAMA_CPP, choice)
    draft, remark = choice.source.draft_model, ""
    if draft and not measured:
        path = names.local_path(draft) if names.opens(draft) else None
        remark = "" if path else f"Put a GGUF file of {choice.source.name} in place of DRAFT.gguf."
        choice = replace(choice, source=Source(choice.source.drafter, str(path.absolute()) if path else "DRAFT.gguf"))
    elif choice.source.drafter == EAGLE3 and not measured:
        remark = f"{_EXPORT}, convert that with convert_hf_to_gguf.py, and put the file in place of DRAFT.gguf."
        choice = replace(choice, source=Source(EAGLE3, "DRAFT.gguf"))
    elif choice.source.drafter == "mtp" and not measured:
        remark = "The target's GGUF file must hold the MTP layer."
    if traits.rejection_sampling and not measured:
        if dialect.has_rejection_sampling(choice.source.drafter):
            remark += f" If your build lacks --spec-draft-sampling, leave that out; it then {_FEWER_ACCEPTED}."
        else:
            remark += f" With this drafter its rule {_FEWER_ACCEPTED}."
    return _flags(LLAMA_CPP, dialect.arguments(choice, traits.rejection_sampling), measured, remark.strip())


def for_vllm(choice: Choice | None, traits: Traits = _USUAL) -> Flags:
    if choice is None:
        return _flags("vLLM", [], False, _PLAIN)
    source = choice.source
    if source.drafter not in _VLLM_METHODS:
        return _lacks("vLLM", choice)
    config: dict[str, object] = {"method": _VLLM_METHODS[source.drafter], "num_speculative_tokens": choice.k}
    config |= {"model": source.draft_model} if source.draft_model else {}
    if traits.rejection_sampling:
        config |= {"draft_sample_method": "probabilistic"}
    if source.drafter == LOOKUP:
        config |= {"prompt_lookup_min": choice.match, "prompt_lookup_max": choice.match + 2}
    remarks = ["Name the draft model's safetensors repository instead."] * names.opens(source.draft_model or "?")
    if source == Source(EAGLE3):
        config |= {"model": "DIR"}
        remarks.append(f"{_EXPORT}.")
    if choice.p_min and source.drafter != LOOKUP:
        remarks.append("It makes every guess, however unsure, so fewer may do better.")
    if choice.lookup_k:
        remarks.append(_WITHOUT_LOOKUP)
    return _flags("vLLM", ["--speculative-config", json.dumps(config)], False, " ".join(remarks))


def for_lm_studio(choice: Choice | None, traits: Traits = _USUAL) -> Flags:
    if choice is None:
        return _flags("LM Studio", [], False, _PLAIN)
    if choice.source.drafter != MODEL:
        return _lacks("LM Studio", choice)
    stopping = {"speculativeDecodingMinContinueDraftingProbability": choice.p_min}
    count = {"speculativeDecodingNumDraftTokensExact": choice.k}
    config = json.dumps({"draftModel": choice.source.name} | (stopping if choice.p_min else count))
    remarks = ["For its SDK's prediction config, with its key for the model."]
    if traits.rejection_sampling:
        remarks.append("It has no setting for the rejection sampling that was timed, so it may accept fewer guesses.")
    if choice.lookup_k:
        remarks.append(_WITHOUT_LOOKUP)
    return Flags("LM Studio", (config,), config, False, " ".join(remarks))


def for_draftscope(choice: Choice | None, settings: Settings) -> Flags:
    if choice is None:
        return _flags("Draftscope", ["--drafter", "none"], True)
    source = choice.source
    arguments = ["--drafter", source.drafter, *(["--draft-model", source.draft_model] if source.draft_model else [])]
    own_file = DRAFTERS[source.drafter].chosen_by
    if own_file and own_file.name != "draft_model" and settings.value(own_file):
        arguments += [f"--{own_file.option}", settings.value(own_file)]
    arguments += ["--draft-int8"] if settings.draft_int8 and source.drafter != LOOKUP else []
    if choice.p_min:
        return _flags(
            "Draftscope", [*arguments, "-k", "auto"], False, "It then sets its own threshold, round by round."
        )
    return _flags("Draftscope", [*arguments, "-k", str(choice.k)], True)
