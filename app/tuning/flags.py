"""A choice as what to give each engine."""

import json
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from draftscope.app.analysis.kernel_names import DRAFTSCOPE, is_gguf, kernels_in_words, on_llama_cpp
from draftscope.app.analysis.labels import counted
from draftscope.app.drafters.kind import LLAMA_CPP, LM_STUDIO, VLLM
from draftscope.app.models.gguf import names
from draftscope.app.processes.command_line import command_line
from draftscope.app.settings.declaration import Setting
from draftscope.app.settings.schema import DECLARED, NO_DRAFTER, Settings
from draftscope.app.trace.events import ModelInfo
from draftscope.app.tuning.llama_flags import MAX_VOCABULARY_DIFFERENCE, NEWEST, Dialect
from draftscope.app.tuning.results import LOOKUP, DraftConfig, DraftSource, Flags

_PLACEHOLDER_FILE = "DRAFT.gguf"
_PLAIN = "Leave speculation off."
_MTP_LAYER = "The target's GGUF file must hold the MTP layer."
_WITHOUT_LOOKUP = "This leaves out the lookup that was timed with it."
_FEWER_ACCEPTED = "accepts fewer guesses than the rejection sampling that was timed"


class Traits(Struct, frozen=True, kw_only=True):
    """What else about a timed choice decides the flags for it."""

    rejection_sampling: bool = False  # its guesses were drawn, and accepted with the chance p/q
    trained_head: bool = False  # an MTP head in Draftscope's format, and not the checkpoint's own layer
    assistant: bool = False  # Gemma 4's MTP head, which is a checkpoint of its own
    vocabulary_difference: int = 0  # between the sizes of a draft model's and the target's, padding included


_USUAL = Traits()


def _flags(engine: str, arguments: Sequence[str], measured: bool, remark: str = "") -> Flags:
    return Flags(engine, tuple(arguments), command_line(arguments), measured, remark)


def _lacks(engine: str, choice: DraftConfig) -> Flags:
    return _flags(engine, [], False, f"It has no setting for {choice.source.name}.")


def _lacks_head(engine: str) -> Flags:
    return _flags(engine, [], False, "It runs only a model's own MTP layers, and this head is in Draftscope's format.")


def _refuses_vocabulary(engine: str, choice: DraftConfig, traits: Traits) -> Flags:
    difference = counted(traits.vocabulary_difference, "token")
    remark = f"It refuses {choice.source.name}, whose vocabulary size differs from the target's by {difference}."
    return _flags(engine, [], False, remark)


def _export_advice(source: DraftSource) -> str:
    """How to get a bundled head as files, if that is what guesses."""
    command = "" if source.draft_model else source.kind.export_command
    return command and f"Write the bundled head with `draftscope {command} --out DIR`"


def _with_gguf_file(source: DraftSource) -> tuple[DraftSource, str]:
    """A source that was timed in Draftscope as llama.cpp is given it, and what the user has to do for that."""
    draft = source.draft_model
    has_adapter = (ollama := names.ollama_model(draft)) is not None and bool(ollama.adapters)
    if draft and names.opens(draft) and not has_adapter and (path := names.local_path(draft)):
        return replace(source, draft_model=str(path.absolute())), ""
    placeholder = replace(source, draft_model=_PLACEHOLDER_FILE)
    if draft:
        return placeholder, f"Put a GGUF file of {source.name} in place of {_PLACEHOLDER_FILE}."
    if export := _export_advice(source):
        converting = f"convert that with convert_hf_to_gguf.py, and put the file in place of {_PLACEHOLDER_FILE}"
        return placeholder, f"{export}, {converting}."
    return source, _MTP_LAYER if source.kind.in_target else ""


def for_llama_cpp(
    choice: DraftConfig | None, traits: Traits = _USUAL, dialect: Dialect = NEWEST, measured: bool = False
) -> Flags:
    if choice is None:
        return _flags(LLAMA_CPP, [], measured, _PLAIN)
    if not (choice.source.variant or dialect.takes(choice.source.drafter)):
        return _lacks(LLAMA_CPP, choice)
    if traits.trained_head:
        return _lacks_head(LLAMA_CPP)
    if traits.vocabulary_difference > MAX_VOCABULARY_DIFFERENCE:
        return _refuses_vocabulary(LLAMA_CPP, choice, traits)
    remark = ""
    if not measured:
        source, remark = _with_gguf_file(choice.source)
        choice = replace(choice, source=source)
    if traits.rejection_sampling and not measured:
        if dialect.has_rejection_sampling(choice.source.drafter):
            remark += f" If your build lacks --spec-draft-sampling, leave that out; it then {_FEWER_ACCEPTED}."
        else:
            remark += f" With this drafter its rule {_FEWER_ACCEPTED}."
    return _flags(LLAMA_CPP, dialect.arguments(choice, traits.rejection_sampling), measured, remark.strip())


def for_vllm(choice: DraftConfig | None, traits: Traits = _USUAL) -> Flags:
    if choice is None:
        return _flags(VLLM, [], False, _PLAIN)
    source = choice.source
    if VLLM not in source.kind.engine_names or source.variant:
        return _lacks(VLLM, choice)
    if traits.trained_head:
        return _lacks_head(VLLM)
    if traits.vocabulary_difference:
        return _refuses_vocabulary(VLLM, choice, traits)
    config: dict[str, object] = {"method": source.kind.engine_names[VLLM], "num_speculative_tokens": choice.k}
    # An MTP head's own GGUF file was split off the target's checkpoint, where vLLM finds it.
    draft = "" if source.kind.in_target and not traits.assistant else source.draft_model
    config |= {"model": draft} if draft else {}
    if traits.rejection_sampling:
        config |= {"draft_sample_method": "probabilistic"}
    if source.drafter == LOOKUP:
        config |= {"prompt_lookup_min": choice.match, "prompt_lookup_max": choice.match + 2}
    remarks = []
    if draft and names.opens(draft):
        remarks.append("Name the draft model's safetensors repository instead.")
    if export := _export_advice(source):
        config |= {"model": "DIR"}
        remarks.append(f"{export}.")
    if choice.p_min and source.drafter != LOOKUP:
        remarks.append("It makes every guess, however unsure, so fewer may do better.")
    if choice.lookup_k:
        remarks.append(_WITHOUT_LOOKUP)
    return _flags(VLLM, ["--speculative-config", json.dumps(config)], False, " ".join(remarks))


def for_lm_studio(choice: DraftConfig | None, traits: Traits = _USUAL) -> Flags:
    if choice is None:
        return _flags(LM_STUDIO, [], False, _PLAIN)
    if traits.trained_head:
        return _lacks_head(LM_STUDIO)
    kind = choice.source.kind
    if LM_STUDIO not in kind.engine_names or traits.assistant:
        return _lacks(LM_STUDIO, choice)
    fields: dict[str, object]
    if kind.weights == "model":
        stopping = {"speculativeDecodingMinContinueDraftingProbability": choice.p_min}
        count = {"speculativeDecodingNumDraftTokensExact": choice.k}
        fields = {kind.engine_names[LM_STUDIO]: choice.source.name, **(stopping if choice.p_min else count)}
        remarks = ["For its SDK's prediction config, with its key for the model."]
    else:
        fields = {
            kind.engine_names[LM_STUDIO]: True,
            "speculativeDraftMaxTokens": choice.k,
            "speculativeDraftMinContinueProbability": choice.p_min,
        }
        remarks = [f"For its JavaScript SDK's load config. {_MTP_LAYER}"]
    if traits.rejection_sampling:
        remarks.append("It has no setting for the rejection sampling that was timed, so it may accept fewer guesses.")
    if choice.lookup_k:
        remarks.append(_WITHOUT_LOOKUP)
    config = json.dumps(fields)
    return Flags(LM_STUDIO, (config,), config, False, " ".join(remarks))


def kernels_caveat(target: ModelInfo) -> str:
    """What a verdict from Draftscope's decoder has to add, unless the passes were llama.cpp's."""
    if on_llama_cpp(target):
        return ""
    how = "again with --backend llama.cpp or --llama-server" if is_gguf(target) else "a GGUF file with --llama-server"
    return (
        f"This was measured on {kernels_in_words(target.kernel)}, and says little of llama-server, Ollama or "
        f"LM Studio, where a wide pass has another cost. For them, tune {how}."
    )


def from_other_kernels(flags: Flags, target: ModelInfo) -> Flags:
    """Another engine's flags, with what they were timed on. A GGUF file gets none, since it can be timed there."""
    if on_llama_cpp(target) or not flags.text:
        return flags
    if flags.engine == VLLM:
        caveat = f"This was measured on {kernels_in_words(target.kernel)}, and may not hold on vLLM's."
    else:
        caveat = kernels_caveat(target)
    if is_gguf(target):
        return _flags(flags.engine, [], False, caveat)
    return replace(flags, remark=f"{flags.remark} {caveat}".strip())


def _own_flag(setting: Setting, settings: Settings) -> list[str]:
    value = settings.value(setting)
    if isinstance(value, bool):
        return [f"--{setting.option}" if value else f"--no-{setting.option}"]
    return [f"--{setting.option}", str(value)]


def for_draftscope(choice: DraftConfig | None, settings: Settings, backend: str = "") -> Flags:
    """The flags of `draftscope run` for exactly what was timed, to follow those for the target and its sampling.

    `backend` is the one that was timed, if another could run the target too.
    """
    if choice is None:
        return _flags(DRAFTSCOPE, ["--drafter", NO_DRAFTER], True)
    timed = choice.applied_to(settings)
    kind = choice.source.kind
    given = [each for each in kind.settings if timed.value(each) != each.default and each.applies(timed)]
    if not given and DECLARED["draft_int8"] in kind.settings:  # unless weights are named, a preset's value would hold
        given.append(DECLARED["draft_int8"])
    arguments = [
        "--drafter",
        kind.name,
        *(part for each in given for part in _own_flag(each, timed)),
        "-k",
        str(timed.k),
    ]
    if timed.draft_p_min:
        arguments += _own_flag(DECLARED["draft_p_min"], timed)
    if backend:
        arguments += [f"--{DECLARED['backend'].option}", backend]
    return _flags(DRAFTSCOPE, arguments, True)
