"""Reads a tokenizer from a GGUF header, with llama.cpp's defaults for what the header leaves out."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from draftscope.app.models.gguf.header import GgufHeader, UnsupportedError
from draftscope.app.models.gguf.tokenizer.pre_tokenizers import PRE_TOKENIZERS, PreTokenizer
from draftscope.app.models.gguf.tokenizer.roles import Kind, assign_roles

_PREFIX = "tokenizer.ggml."
_ROLES = ("bos", "eos", "eot", "eom", "fim_pre", "fim_suf", "fim_mid", "fim_pad", "fim_rep", "fim_sep")
_OLD_NAMES = {"prefix": "fim_pre", "suffix": "fim_suf", "middle": "fim_mid"}
_SENTENCEPIECE_IDS = {"bos": 1, "eos": 2}
_BYTE_LEVEL_IDS = {"bos": 11, "eos": 11}
_MATCHED_WHOLE = frozenset({Kind.UNKNOWN, Kind.CONTROL, Kind.USER_DEFINED})
_BYTE_TOKEN = re.compile(r"<0x[0-9A-Fa-f]{2}>")


@dataclass(frozen=True)
class Description:
    pre_tokenizer: PreTokenizer | None  # of byte-level BPE; SentencePiece has none
    spellings: tuple[str, ...]
    kinds: tuple[int, ...]
    merges: tuple[bytes, ...]  # byte-level BPE's
    scores: tuple[float, ...]  # SentencePiece's
    whole: tuple[str, ...]  # the spellings that are cut out of a text before the rest is tokenized, in that order
    ends: frozenset[int]
    first: int
    last: int
    adds_first: bool
    adds_last: bool
    adds_space: bool  # in front of each stretch of text
    strips_spaces: bool  # after a special token


def _damaged(what: str) -> UnsupportedError:
    return UnsupportedError(f"its tokenizer is damaged ({what})")


def _field(header: GgufHeader, key: str, default: Any) -> Any:
    value = header.fields.get(_PREFIX + key, default)
    if type(value) is not type(default):
        raise _damaged(f"{key} has the wrong type")
    return value


def _pre_tokenizer(header: GgufHeader) -> PreTokenizer | None:
    model = _field(header, "model", "")
    if model == "llama":
        return None
    if not model:
        raise _damaged("the header doesn't say what kind it is")
    if model != "gpt2":
        raise UnsupportedError(f"its tokenizer, {model[:40]}, is one that only llama.cpp has")
    name = _field(header, "pre", "") or "default"
    if name not in PRE_TOKENIZERS:
        raise UnsupportedError(f"its pre-tokenizer, {name[:40]}, is one that only llama.cpp has")
    if _field(header, "metaspace.prepend_scheme", "never") != "never":
        raise UnsupportedError("its tokenizer marks the start of a text in a way that only llama.cpp has")
    return PRE_TOKENIZERS[name]


def _spellings(header: GgufHeader) -> list[str]:
    stored = header.strings(f"{_PREFIX}tokens")
    if not stored:
        raise _damaged("it has no tokens")
    try:  # to llama.cpp they are C strings, which end at a NUL
        return [each.partition(b"\0")[0].decode() or f"[EMPTY_{token}]" for token, each in enumerate(stored)]
    except UnicodeDecodeError:
        raise UnsupportedError("some of its tokens aren't UTF-8, which only llama.cpp can take") from None


def _merges(header: GgufHeader) -> tuple[bytes, ...]:
    merges = header.strings(f"{_PREFIX}merges")
    if not merges:
        raise _damaged("it has no merges")
    return tuple(merges)


def _ids(spellings: list[str]) -> dict[str, int]:
    ids = {spelling: token for token, spelling in enumerate(spellings)}
    if len(ids) < len(spellings):
        [(repeated, _)] = Counter(spellings).most_common(1)
        raise _damaged(f"it has the token {repeated[:40]!r} more than once")
    return ids


def _column(header: GgufHeader, key: str, size: int, default: float) -> list[Any]:
    """A number for each token."""
    if _PREFIX + key not in header.fields:
        return [default] * size
    values = header.items(_PREFIX + key)[:size]
    if len(values) < size:
        raise _damaged(f"{key} covers {len(values):,} of its {size:,} tokens")
    if type(values[0]) not in (int, type(default)) or any(map(math.isnan, values)):
        raise _damaged(f"{key} doesn't hold the right kind of numbers")
    return values


def _named_tokens(header: GgufHeader, size: int, defaults: dict[str, int]) -> dict[str, int]:
    """The token of each role that has one. As in llama.cpp, an id that is out of range counts as left out."""
    stated = [(_OLD_NAMES.get(name, name), _field(header, f"{name}_token_id", -1)) for name in (*_ROLES, *_OLD_NAMES)]
    return {role: token for role, token in (*defaults.items(), *stated) if 0 <= token < size}


def _by_length(spellings: Iterable[str]) -> tuple[str, ...]:
    """Longest first. llama.cpp leaves the order of equally long ones to its compiler, so they mustn't overlap."""
    lengths = {spelling: len(spelling.encode()) for spelling in spellings}
    starts: dict[tuple[int, str], list[str]] = {}
    for spelling, length in lengths.items():
        starts.setdefault((length, spelling[0]), []).append(spelling)
    for spelling, length in lengths.items():
        for cut in range(1, len(spelling)):
            for other in starts.get((length, spelling[cut]), ()):
                if other != spelling and other.startswith(spelling[cut:]):
                    raise UnsupportedError(f"its special tokens {spelling[:40]!r} and {other[:40]!r} can overlap")
    return tuple(sorted(lengths, key=lengths.__getitem__, reverse=True))


def describe(header: GgufHeader) -> Description:
    """Raises UnsupportedError unless the result gives llama.cpp's ids and pieces."""
    pre_tokenizer = _pre_tokenizer(header)
    spellings = _spellings(header)
    size = len(spellings)
    named = _named_tokens(header, size, _BYTE_LEVEL_IDS if pre_tokenizer else _SENTENCEPIECE_IDS)
    kinds, ends = assign_roles(_ids(spellings), _column(header, "token_type", size, 1), named)
    unusual = [(spellings[token], kind) for token, kind in enumerate(kinds) if kind != 1]  # quicker than Kind.NORMAL
    if not all(_BYTE_TOKEN.fullmatch(spelling) for spelling, kind in unusual if kind == Kind.BYTE):
        raise _damaged("a byte's token isn't written like <0x0A>")
    adds_first = _field(header, "add_bos_token", pre_tokenizer.adds_first if pre_tokenizer else True)
    adds_last = _field(header, "add_eos_token", False)
    if (adds_first and "bos" not in named) or (adds_last and "eos" not in named):
        raise _damaged("it lacks the token that it puts around a text")
    model_name = header.text("general.name").lower()
    return Description(
        pre_tokenizer,
        tuple(spellings),
        kinds,
        merges=_merges(header) if pre_tokenizer else (),
        scores=() if pre_tokenizer else tuple(_column(header, "scores", size, 0.0)),
        whole=_by_length(spelling for spelling, kind in unusual if kind in _MATCHED_WHOLE),
        ends=ends,
        first=named.get("bos", -1),
        last=named.get("eos", -1),
        adds_first=adds_first,
        adds_last=adds_last,
        adds_space=not pre_tokenizer and _field(header, "add_space_prefix", True),
        strips_spaces="phi-3" in model_name or "phi3" in model_name,  # no field says so
    )
