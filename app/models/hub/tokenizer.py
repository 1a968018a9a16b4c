"""Text to token ids, and each token's own bytes."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from draftscope.app.decoding.model import Vocabulary
from draftscope.app.errors import BadInputError, first_line
from draftscope.app.models.hub.layout import VOCABULARIES
from draftscope.app.templates.jinja import JinjaTemplate
from draftscope.app.templates.turn_ends import turn_ends

_BYTE_TOKEN = re.compile(r"<0x([0-9A-Fa-f]{2})>")


def _byte_level_alphabet() -> dict[str, int]:
    """Each letter's byte. Byte-level BPE writes printable bytes as themselves, and numbers the rest from U+0100."""
    printable = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
    others = [byte for byte in range(256) if byte not in printable]
    return {chr(byte): byte for byte in printable} | {chr(256 + index): byte for index, byte in enumerate(others)}


ALPHABET = _byte_level_alphabet()


def _no_tokenizer(name: str) -> BadInputError:
    return BadInputError(
        f"{name} has no tokenizer files, such as tokenizer.json or tokenizer.model. "
        "Save the tokenizer into the same folder."
    )


def quieten_transformers() -> None:
    import transformers  # slow to import, and a remembered model does without it

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()


def is_byte_level(backend: Any) -> bool:
    decoder = getattr(backend, "decoder", None)
    return decoder is not None and "ByteLevel" in json.dumps(json.loads(decoder.__getstate__()))


def spelt_bytes(spelling: str, byte_level: bool, added: bool) -> bytes:
    """The bytes that an entry of a vocabulary stands for."""
    if byte_level:
        if not added and all(letter in ALPHABET for letter in spelling):
            return bytes(ALPHABET[letter] for letter in spelling)
        return spelling.encode()
    if byte := _BYTE_TOKEN.fullmatch(spelling):
        return bytes([int(byte[1], 16)])
    return spelling.replace("\N{LOWER ONE EIGHTH BLOCK}", " ").encode()


def load_tokenizer(name: str, folder: Path, config: Any) -> Any:
    from transformers import AutoTokenizer

    try:
        tokenizer = AutoTokenizer.from_pretrained(folder, config=config, trust_remote_code=False)
    except Exception as error:
        present = [file for file in VOCABULARIES if (folder / file).is_file()]
        if "trust_remote_code" in str(error):
            raise BadInputError(f"The tokenizer of {name} needs its own Python code, which is never run.") from error
        if not present:
            raise _no_tokenizer(name) from error
        if present[0] == "tokenizer.model" and "tiktoken" in str(error):  # transformers' last resort
            raise BadInputError(
                f"{name} has no tokenizer.json, and its tokenizer.model can't be read as a SentencePiece model. "
                "It is damaged, or in tiktoken's format, which needs `pip install tiktoken`."
            ) from error
        raise BadInputError(f"Can't load the tokenizer of {name} ({present[0]}): {first_line(error)}") from error
    if not tokenizer.chat_template:  # an image-and-text model may keep it with its processor
        with suppress(OSError, ValueError, KeyError, TypeError):
            tokenizer.chat_template = json.loads((folder / "chat_template.json").read_bytes())["chat_template"]
    return tokenizer


def template_sources(tokenizer: Any) -> dict[str, str]:
    """The chat templates by name. Most models have only `default`, and some another for `tool_use`."""
    sources = tokenizer.chat_template or {}
    return sources if isinstance(sources, dict) else {"default": sources}


def hub_template(name: str, sources: dict[str, str], tokens: dict[str, str]) -> JinjaTemplate | None:
    source = sources.get("default") or next(iter(sources.values()), "")
    return JinjaTemplate(name, source, tokens, sources.get("tool_use", "")) if source.strip() else None


class HubVocabulary(Vocabulary):
    def __init__(self, name: str, folder: Path, config: Any = None) -> None:
        self.name = name
        self.tokenizer: Any = load_tokenizer(name, folder, config)
        self.size: int = len(self.tokenizer)
        added = self.tokenizer.added_tokens_decoder
        self.added = set(added)
        self.special = {token for token in added if added[token].special} | set(self.tokenizer.all_special_ids)
        if self.size <= len(self.special):
            raise _no_tokenizer(name)
        self._byte_level = is_byte_level(getattr(self.tokenizer, "backend_tokenizer", None))
        sources = template_sources(self.tokenizer)
        self.template = hub_template(name, sources, self.tokenizer.special_tokens_map)
        ends = turn_ends("".join(sources.values()))
        self.end_tokens = {token for token in added if added[token].content in ends}
        self.end_tokens |= {self.tokenizer.eos_token_id} - {None}

    # All that is asked of the tokenizer. A remembered vocabulary answers these without it.

    def _encode(self, text: str, add_special_tokens: bool) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=add_special_tokens))

    def _decode(self, tokens: list[int]) -> str:
        return str(self.tokenizer.decode(tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False))

    def _spelling(self, token: int) -> str | None:
        spelling: str | None = self.tokenizer.convert_ids_to_tokens(token)
        return spelling

    def _ids(self) -> dict[str, int]:
        ids: dict[str, int] = self.tokenizer.get_vocab()
        return ids

    def encode(self, text: str) -> list[int]:
        return self._encode(text, add_special_tokens=False)

    def encode_whole(self, text: str, templated: bool) -> list[int]:
        return self._encode(text, add_special_tokens=not templated)

    def decode(self, tokens: Sequence[int]) -> str:
        return self._decode([token for token in tokens if token < self.size])

    def piece(self, token: int) -> bytes:
        """A token's own bytes. Decoding it alone would lose its leading space, or half a character."""
        text = self._spelling(token) if token < self.size else None
        if text is None:
            return b""  # a row that only pads the model's vocabulary
        return spelt_bytes(text, self._byte_level, token in self.added)

    @cached_property
    def entries(self) -> dict[int, str]:
        return {token: text for text, token in self._ids().items()}
