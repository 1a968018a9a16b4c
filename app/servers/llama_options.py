"""Which of a user's flags and variables would change what a llama-server that we start runs, or how it speculates."""

import re
from collections.abc import Mapping, Sequence

VARIABLE_PREFIX = "LLAMA_ARG_"

_FLAG = re.compile(r"--?[a-zA-Z]")
# By their words, since every few builds bring new ones.
_SPECULATION = re.compile(r"\b(spec|draft|lookup|mtp)\b")
_PLACEMENT = re.compile(r"\b(threads|cpu|prio|poll|tensor|ncmoe|device|ngl|layers|type-[kv]|ubatch|ctx-size|backend)\b")
_SHORT_SPECULATION = ("md", "hfd", "hfrd", "hfd-repo", "lcs", "lcd")
_MODEL = ("m", "model", "mu", "model-url", "hf", "hfr", "hf-repo", "hff", "hf-file", "dr", "docker-repo")


def _interferes(name: str) -> bool:
    """Whether a flag chooses the model or the speculation. Where a draft model runs stays the user's choice."""
    name = name.replace("_", "-")
    is_preset = name.endswith("-default")  # each names a model
    if is_preset or name in _MODEL or name in _SHORT_SPECULATION:
        return True
    return bool(_SPECULATION.search(name)) and not _PLACEMENT.search(name)


def interfering_variables(environment: Mapping[str, str]) -> list[str]:
    names = [name for name in environment if name.startswith(VARIABLE_PREFIX)]
    return sorted(name for name in names if _interferes(name.removeprefix(VARIABLE_PREFIX).lower()))


def without_interfering(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """The arguments to keep, and the names of the flags that were left out with their values."""
    kept: list[str] = []
    left_out: list[str] = []
    keeping = True
    for word in arguments:
        if _FLAG.match(word):
            flag = word.partition("=")[0]
            keeping = not _interferes(flag.lstrip("-"))
            if not keeping:
                left_out.append(flag)
        if keeping:
            kept.append(word)
    return kept, left_out
