"""Opens a GGUF file's vocabulary without llama.cpp, or says why only llama.cpp can."""

import weakref
from functools import lru_cache

from draftscope.app.errors import BadInputError
from draftscope.app.models.gguf.header import GgufHeader, UnsupportedError
from draftscope.app.models.gguf.opening import GgufModel
from draftscope.app.models.gguf.template import template_name
from draftscope.app.models.gguf.tokenizer.common import Opened, opened
from draftscope.app.models.gguf.tokenizer.description import Description, describe
from draftscope.app.models.gguf.tokenizer.encoder import Encoder
from draftscope.app.models.gguf.tokenizer.pieces import tokens_of
from draftscope.app.models.gguf.tokenizer.tokens import Tokens

_reasons: dict[int, str | None] = {}  # by the id of a header, which has no hash, for as long as it lives


def _description(header: GgufHeader) -> Description:
    if name := template_name(header):
        raise UnsupportedError(f"its chat template is only the name {name[:40]!r}, which llama.cpp has to look up")
    return describe(header)


def _find_reason(header: GgufHeader) -> str | None:
    try:
        _description(header)
    except UnsupportedError as error:
        return str(error)
    return None


def unsupported_reason(header: GgufHeader) -> str | None:
    """Reads the tokens once for a header, since every choice of a back end asks."""
    if id(header) not in _reasons:
        _reasons[id(header)] = _find_reason(header)
        weakref.finalize(header, _reasons.pop, id(header), None)
    return _reasons[id(header)]


@lru_cache(maxsize=1)  # a draft model usually has its target's
def _built(description: Description) -> tuple[Tokens, Encoder]:
    return tokens_of(description), Encoder(description)


def open_vocabulary(name: str, model: GgufModel) -> Opened:
    try:
        description = _description(model.files.header)
    except UnsupportedError as error:
        raise BadInputError(f"Can't read the vocabulary of {name}: {error}.") from None
    tokens, encoder = _built(description)
    return opened(name, model, tokens, encoder.encode)
