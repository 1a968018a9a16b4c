"""A choice as what to give each engine."""

import json
import os
import shlex
import subprocess
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from draftscope.app.analysis.labels import counted
from draftscope.app.drafters.eagle3 import EAGLE3
from draftscope.app.drafters.registry import DRAFTERS
from draftscope.app.models.gguf import names
from draftscope.app.settings.schema import Settings
from draftscope.app.tuning.llama_flags import MAX_VOCABULARY_DIFFERENCE, NEWEST, Dialect
from draftscope.app.tuning.results import LLAMA_CPP, LOOKUP, MODEL, DraftConfig, DraftSource, Flags

_VLLM_METHODS = {MODEL: "draft_model", LOOKUP: "ngram", "mtp": "mtp", "eagle3": "eagle3", "dflash": "dflash"}
_EXPORT = "Write the bundled head with `draftscope export-head --out DIR`"
_PLAIN = "Leave speculation off."
_MTP_LAYER = "The target's GGUF file must hold the MTP layer."
_WITHOUT_LOOKUP = "This leaves out the lookup that was timed with it."
_FEWER_ACCEPTED = "accepts fewer guesses than the rejection sampling that was timed"


class Traits(Struct, frozen=True, kw_only=True):
    """What else about a timed choice decides the flags for it."""

    rejection_sampling: bool = False  # its guesses were drawn, and accepted with the chance p/q
    trained_head: bool = False  # an MTP head in Draftscope's format, and not the checkpoint's own layer
    vocabulary_difference: int = 0  # between the sizes of a draft model's and the target's, padding included


_USUAL = Traits()


def _flags(engine: str, arguments: Sequence[str], measured: bool, remark: str = "") -> Flags:
    text = subprocess.list2cmdline(arguments) if os.name == "nt" else shlex.join(arguments)
    return Flags(engine, tuple(arguments), text, measured, remark)


def _lacks(engine: str, choice: DraftConfig) -> Flags:
    return _flags(engine, [], False, f"It has no setting for {choice.source.name}.")


def _lacks_head(engine: str) -> Flags:
    return _flags(engine, [], False, "It runs only a model's own MTP layers, and this head is in Draftscope's format.")


def _refuses_vocabulary(engine: str, choice: DraftConfig, traits: Traits) -> Flags:
    difference = counted(traits.vocabulary_difference, "token")
    remark = f"It refuses {choice.source.name}, whose vocabulary size differs from the target's by {difference}."
    return _flags(engine, [], False, remark)


def for_llama_cpp(
    choice: DraftConfig | None, traits: Traits = _USUAL, dialect: Dialect = NEWEST, measured: bool = False
) -> Flags:
    if choice is None:
        return _flags(LLAMA_CPP, [], measured, _PLAIN)
    if not dialect.takes(choice.source.drafter):
        return _lacks(LLAMA_CPP, choice)
    if traits.trained_head:
        return _lacks_head(LLAMA_CPP)
    if traits.vocabulary_difference > MAX_VOCABULARY_DIFFERENCE:
        return _refuses_vocabulary(LLAMA_CPP, choice, traits)
    draft = choice.source.draft_model
    remark = ""
    if draft and not measured:
        path = names.local_path(draft) if names.opens(draft) else None
        remark = "" if path else f"Put a GGUF file of {choice.source.name} in place of DRAFT.gguf."
        choice = replace(
            choice, source=DraftSource(choice.source.drafter, str(path.absolute()) if path else "DRAFT.gguf")
        )
    elif choice.source.drafter == EAGLE3 and not measured:
        remark = f"{_EXPORT}, convert that with convert_hf_to_gguf.py, and put the file in place of DRAFT.gguf."
        choice = replace(choice, source=DraftSource(EAGLE3, "DRAFT.gguf"))
    elif choice.source.drafter == "mtp" and not measured:
        remark = _MTP_LAYER
    if traits.rejection_sampling and not measured:
        if dialect.has_rejection_sampling(choice.source.drafter):
            remark += f" If your build lacks --spec-draft-sampling, leave that out; it then {_FEWER_ACCEPTED}."
        else:
            remark += f" With this drafter its rule {_FEWER_ACCEPTED}."
    return _flags(LLAMA_CPP, dialect.arguments(choice, traits.rejection_sampling), measured, remark.strip())


def for_vllm(choice: DraftConfig | None, traits: Traits = _USUAL) -> Flags:
    if choice is None:
        return _flags("vLLM", [], False, _PLAIN)
    source = choice.source
    if source.drafter not in _VLLM_METHODS:
        return _lacks("vLLM", choice)
    if traits.trained_head:
        return _lacks_head("vLLM")
    if traits.vocabulary_difference:
        return _refuses_vocabulary("vLLM", choice, traits)
    config: dict[str, object] = {"method": _VLLM_METHODS[source.drafter], "num_speculative_tokens": choice.k}
    config |= {"model": source.draft_model} if source.draft_model else {}
    if traits.rejection_sampling:
        config |= {"draft_sample_method": "probabilistic"}
    if source.drafter == LOOKUP:
        config |= {"prompt_lookup_min": choice.match, "prompt_lookup_max": choice.match + 2}
    remarks = ["Name the draft model's safetensors repository instead."] * names.opens(source.draft_model or "?")
    if source == DraftSource(EAGLE3):
        config |= {"model": "DIR"}
        remarks.append(f"{_EXPORT}.")
    if choice.p_min and source.drafter != LOOKUP:
        remarks.append("It makes every guess, however unsure, so fewer may do better.")
    if choice.lookup_k:
        remarks.append(_WITHOUT_LOOKUP)
    return _flags("vLLM", ["--speculative-config", json.dumps(config)], False, " ".join(remarks))


def for_lm_studio(choice: DraftConfig | None, traits: Traits = _USUAL) -> Flags:
    if choice is None:
        return _flags("LM Studio", [], False, _PLAIN)
    if traits.trained_head:
        return _lacks_head("LM Studio")
    fields: dict[str, object]
    if choice.source.drafter == MODEL:
        stopping = {"speculativeDecodingMinContinueDraftingProbability": choice.p_min}
        count = {"speculativeDecodingNumDraftTokensExact": choice.k}
        fields = {"draftModel": choice.source.name, **(stopping if choice.p_min else count)}
        remarks = ["For its SDK's prediction config, with its key for the model."]
    elif choice.source.drafter == "mtp":
        fields = {
            "speculativeDraftMtp": True,
            "speculativeDraftMaxTokens": choice.k,
            "speculativeDraftMinContinueProbability": choice.p_min,
        }
        remarks = [f"For its JavaScript SDK's load config. {_MTP_LAYER}"]
    else:
        return _lacks("LM Studio", choice)
    if traits.rejection_sampling:
        remarks.append("It has no setting for the rejection sampling that was timed, so it may accept fewer guesses.")
    if choice.lookup_k:
        remarks.append(_WITHOUT_LOOKUP)
    config = json.dumps(fields)
    return Flags("LM Studio", (config,), config, False, " ".join(remarks))


def for_draftscope(choice: DraftConfig | None, settings: Settings) -> Flags:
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
