"""The roles of tokens. llama.cpp overrules a file's token types for the spellings that it knows."""

from collections.abc import Mapping
from enum import IntEnum

from draftscope.app.models.gguf.header import UnsupportedError


class Kind(IntEnum):
    """GGUF's token types."""

    NORMAL = 1
    UNKNOWN = 2
    CONTROL = 3
    USER_DEFINED = 4
    UNUSED = 5
    BYTE = 6


_ENDS = """
    </s> <eos> [EOS] <EOT> _<EOT> [EOT] [e~[ <end_of_turn> <end_of_utterance> <turn|> <|tool_response>
    <|call|> <|calls|> <|end|> <|end_of_text|> <|endoftext|> <|eom_id|> <|eot|> <|eot_id|> <|flush|> <|im_end|>
    <|ifm|im_end|> <|return|> <｜end▁of▁sentence｜>
"""  # noqa: RUF001
# The tokens for filling in a gap in code, by the field that would name each. They are looked for only without it.
_INFILL = {
    "fim_pre": "<PRE> ▁<PRE> <fim-prefix> <fim_prefix> <|fim_prefix|> <|code_prefix|> <|prefix|> "
    "<|plamo:fim_prefix|> <｜fim▁begin｜>",  # noqa: RUF001
    "fim_suf": "<SUF> ▁<SUF> <fim-suffix> <fim_suffix> <|fim_suffix|> <|code_suffix|> <|suffix|> "
    "<|plamo:fim_suffix|> <｜fim▁hole｜>",  # noqa: RUF001
    "fim_mid": "<MID> ▁<MID> <fim-middle> <fim_middle> <|fim_middle|> <|code_middle|> <|middle|> "
    "<|plamo:fim_middle|> <｜fim▁end｜>",  # noqa: RUF001
    "fim_pad": "<PAD> [PAD] <fim-pad> <fim_pad> <|fim_pad|>",
    "fim_rep": "<REPO> <reponame> <fim-repo> <|fim_repo|> <|repo_name|>",
    "fim_sep": "<|file_sep|> <|plamo:file_separator|>",
}
_ENDING_ROLES = ("eos", "eot", "eom", "fim_pad", "fim_rep", "fim_sep")
_HARMONY = ("<|channel|>", "<|constrain|>", "<|message|>", "<|start|>")  # gpt-oss's marks, which stay in the text


def _infill_tokens(ids: Mapping[str, int], kinds: list[int], named: Mapping[str, int]) -> dict[str, int]:
    found = {}
    for role, spellings in _INFILL.items():
        present = [each for each in spellings.split() if each in ids and role not in named]
        matters = role in _ENDING_ROLES or any(kinds[ids[each]] != Kind.CONTROL for each in present)
        if len(present) > 1 and matters:  # llama.cpp takes whichever comes first in a hash table
            raise UnsupportedError(f"its tokens {present[0]} and {present[1]} have one role, and llama.cpp picks one")
        if present:
            found[role] = ids[present[0]]
    return found


def assign_roles(
    ids: Mapping[str, int], stated: list[int], named: Mapping[str, int]
) -> tuple[tuple[int, ...], frozenset[int]]:
    """Each token's kind, and the tokens that end a reply. `named` has those that the header names, such as `eos`."""
    kinds = list(stated)
    infill = _infill_tokens(ids, kinds, named)
    ends = {ids[spelling] for spelling in _ENDS.split() if spelling in ids}
    for token in (*ends, *infill.values()):
        kinds[token] = Kind.CONTROL
    for spelling in ids.keys() & _HARMONY:
        kinds[ids[spelling]] = Kind.USER_DEFINED
    ends |= {token for role, token in {**named, **infill}.items() if role in _ENDING_ROLES}

    def any_ends(*spellings: str) -> bool:
        return any(ids.get(spelling) in ends for spelling in spellings)

    if any_ends("<|end|>") and any_ends("<|call|>", "<|calls|>") and any_ends("<|return|>", "<|flush|>"):
        ends.remove(ids["<|end|>"])  # there it ends only one message of the reply
        kinds[ids["<|end|>"]] = Kind.USER_DEFINED
    if any_ends("</s>") and (any_ends("<|tool_response>", "<|plamo:eos|>") or '<rfl:parameter name="' in ids):
        ends.remove(ids["</s>"])  # there it is HTML
        kinds[ids["</s>"]] = Kind.NORMAL
    return tuple(kinds), frozenset(ends)
