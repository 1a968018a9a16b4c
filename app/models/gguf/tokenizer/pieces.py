"""The bytes that each token stands for, as llama.cpp gives them."""

from draftscope.app.models.gguf.tokenizer.description import Description
from draftscope.app.models.gguf.tokenizer.roles import Kind
from draftscope.app.models.gguf.tokenizer.tokens import Tokens
from draftscope.app.models.hub.tokenizer import ALPHABET

SPACE_MARK = "\N{LOWER ONE EIGHTH BLOCK}"  # SentencePiece's

_SPECIAL = frozenset({Kind.UNKNOWN, Kind.CONTROL, Kind.UNUSED})
_ADDED = _SPECIAL | {Kind.USER_DEFINED}


def _byte_level_piece(spelling: str) -> bytes:
    try:
        return bytes(map(ALPHABET.__getitem__, spelling))
    except KeyError:
        return b"".join(
            bytes([ALPHABET[letter]])
            if letter in ALPHABET
            else f"[UNK_BYTE_0x{letter.encode().hex()}{spelling}]".encode()
            for letter in spelling
        )


def _piece(spelling: str, kind: int, byte_level: bool) -> bytes:
    match kind:
        case Kind.NORMAL:
            return _byte_level_piece(spelling) if byte_level else spelling.replace(SPACE_MARK, " ").encode()
        case Kind.UNKNOWN | Kind.CONTROL | Kind.USER_DEFINED:
            return spelling.encode()
        case Kind.BYTE:
            return bytes.fromhex(spelling[3:5])
    return b""


def tokens_of(description: Description) -> Tokens:
    kinds = description.kinds
    byte_level = description.pre_tokenizer is not None
    return Tokens(
        pieces=[
            _piece(spelling, kind, byte_level) for spelling, kind in zip(description.spellings, kinds, strict=True)
        ],
        special={token for token, kind in enumerate(kinds) if kind in _SPECIAL},
        added={token for token, kind in enumerate(kinds) if kind in _ADDED},
        ends=description.ends,
        first=description.first,
        last=description.last,
    )
