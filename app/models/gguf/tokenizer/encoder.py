"""Text to llama.cpp's token ids. `tokenizers` merges byte-level BPE, and `sentencepiece` its own kind."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

from draftscope.app.errors import BadInputError, first_line
from draftscope.app.models.gguf.tokenizer.description import Description
from draftscope.app.models.gguf.tokenizer.pieces import SPACE_MARK
from draftscope.app.models.gguf.tokenizer.pre_tokenizers import PreTokenizer
from draftscope.app.models.hub.tokenizer import ALPHABET

_LETTERS = {byte: letter for letter, byte in ALPHABET.items()}
_KEEP_SPACES = ("<unk>", "<s>", "<|endoftext|>")  # after them, where other special tokens strip them


class _ByteLevel:
    def __init__(self, ids: dict[str, int], merges: Sequence[bytes], pre_tokenizer: PreTokenizer) -> None:
        from tokenizers.models import BPE

        self._ids = ids
        self._pre_tokenizer = pre_tokenizer
        # Of equal merges the first counts, where the library would take the last.
        listed = dict.fromkeys(merge.partition(b"\0")[0].decode(errors="replace") for merge in merges)
        pairs = [(left, right) for left, _, right in (merge.partition(" ") for merge in listed)]
        # llama.cpp merges first and looks up afterwards, so the library is given symbols that may be no tokens.
        symbols = {*ALPHABET, *(part for pair in pairs for part in pair), *map("".join, pairs)}
        self._model = BPE({symbol: number for number, symbol in enumerate(symbols)}, pairs)

    def __call__(self, text: str) -> Iterator[int]:
        ids = self._ids
        for word in self._pre_tokenizer.split(text):
            letters = word.encode().decode("latin-1").translate(_LETTERS)
            if self._pre_tokenizer.ignores_merges and letters in ids:
                yield ids[letters]
                continue
            for symbol in (each.value for each in self._model.tokenize(letters)):
                if symbol in ids:
                    yield ids[symbol]
                else:  # llama.cpp keeps its ASCII letters, and drops the rest
                    yield from (ids[letter] for letter in symbol if letter.isascii() and letter in ids)


class _SentencePiece:
    def __init__(self, ids: dict[str, int], description: Description) -> None:
        from sentencepiece import SentencePieceProcessor, sentencepiece_model_pb2

        self._ids = ids
        self._prefix = " " if description.adds_space else ""
        schema: Any = sentencepiece_model_pb2
        model = schema.ModelProto()
        model.trainer_spec.model_type = schema.TrainerSpec.BPE
        model.normalizer_spec.add_dummy_prefix = False
        model.normalizer_spec.remove_extra_whitespaces = False
        # No text holds a space by then, so that spelling is free. In llama.cpp, a merge can make a token of any kind.
        model.pieces.add(piece=" ", type=schema.ModelProto.SentencePiece.UNKNOWN)
        for spelling, score in zip(description.spellings, description.scores, strict=True):
            if " " not in spelling:
                model.pieces.add(piece=spelling, score=score)
        try:
            self._processor: Any = SentencePieceProcessor(model_proto=model.SerializeToString())
        except (RuntimeError, ValueError) as error:
            raise BadInputError(f"sentencepiece can't take this model's vocabulary: {first_line(error)}") from error

    def _byte_tokens(self, character: str) -> list[int]:
        try:
            return [self._ids[f"<0x{byte:02X}>"] for byte in character.encode()]
        except KeyError:
            raise BadInputError(f"This model's vocabulary has no token for {character!r}, nor for its bytes.") from None

    def __call__(self, text: str) -> Iterator[int]:
        marked = (self._prefix + text).replace(" ", SPACE_MARK)
        processor = self._processor
        for number, piece in zip(processor.encode(marked), processor.encode(marked, out_type=str), strict=True):
            if processor.is_unknown(number):
                yield from (token for character in piece for token in self._byte_tokens(character))
            else:
                yield self._ids[piece]


class Encoder:
    """It builds the library's model on first use, which for a draft model never comes."""

    def __init__(self, description: Description) -> None:
        self._description = description

    def __reduce__(self) -> tuple[Any, ...]:
        return Encoder, (self._description,)

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {spelling: token for token, spelling in enumerate(self._description.spellings)}

    @cached_property
    def _encode_plain(self) -> Callable[[str], Iterator[int]]:
        if pre_tokenizer := self._description.pre_tokenizer:
            return _ByteLevel(self._ids, self._description.merges, pre_tokenizer)
        return _SentencePiece(self._ids, self._description)

    def _cut_out(self, spelling: str, parts: list[str | int]) -> Iterator[str | int]:
        strips = self._description.strips_spaces and spelling not in _KEEP_SPACES
        pattern = re.compile(re.escape(spelling) + (r"\s*" if strips else ""), re.ASCII)
        for part in parts:
            if isinstance(part, int):
                yield part
                continue
            before, *rest = pattern.split(part)
            yield before
            for after in rest:
                yield self._ids[spelling]
                yield after

    def encode(self, text: str, framed: bool) -> list[int]:
        """`framed` adds the tokens that the model wants around a text."""
        description = self._description
        text = text.encode(errors="replace").decode()  # a lone surrogate becomes "?", as it does for llama.cpp
        parts: list[str | int] = [text]
        for spelling in description.whole:
            if spelling in text:
                parts = list(self._cut_out(spelling, parts))
        ids = [description.first] if framed and description.adds_first else []
        for part in parts:
            if isinstance(part, int):
                ids.append(part)
            elif part:
                ids.extend(self._encode_plain(part))
        return [*ids, description.last] if framed and description.adds_last else ids
