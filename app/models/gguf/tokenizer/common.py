"""The vocabulary of a GGUF model, whichever back end turns its text into ids."""

from collections.abc import Callable, Sequence
from functools import cached_property

from draftscope.app.decoding.model import Vocabulary
from draftscope.app.models.gguf.opening import GgufModel
from draftscope.app.models.gguf.template import ApplyNamed, file_template
from draftscope.app.models.gguf.tokenizer.tokens import Tokens

# Gives a text's ids, with the tokens that the model wants around a text if the flag is set. It must pickle.
Encode = Callable[[str, bool], list[int]]
# The vocabulary, the tokens that end a reply, and notes.
Opened = tuple[Vocabulary, frozenset[int], tuple[str, ...]]


class GgufTokenizer:
    """What a custom drafter is given, with transformers' names and defaults."""

    def __init__(self, tokens: Tokens, encode: Encode) -> None:
        self._tokens = tokens
        self._encode = encode
        self.bos_token_id = tokens.first if tokens.first >= 0 else None
        self.eos_token_id = tokens.last if tokens.last >= 0 else None

    def __len__(self) -> int:
        return len(self._tokens.pieces)

    def encode(self, text: str, add_special_tokens: bool = True) -> list[int]:
        return self._encode(text, add_special_tokens)

    def decode(self, token_ids: Sequence[int] | int, skip_special_tokens: bool = False) -> str:
        """The tokens' text. It needs no process, so that a run's text outlives an abort of llama.cpp."""
        pieces = self._tokens.pieces
        skipped = self._tokens.special if skip_special_tokens else ()
        ids = [token_ids] if isinstance(token_ids, int) else token_ids
        known = (pieces[token] for token in ids if 0 <= token < len(pieces) and token not in skipped)
        return b"".join(known).decode(errors="replace")


class GgufVocabulary(Vocabulary):
    def __init__(
        self, name: str, model: GgufModel, tokens: Tokens, encode: Encode, apply_named: ApplyNamed | None
    ) -> None:
        self.name = name
        self.size = len(tokens.pieces)
        self.special = tokens.special
        self.added = tokens.added
        self.tokenizer: GgufTokenizer = GgufTokenizer(tokens, encode)
        self._header = model.files.header
        self._tokens = tokens
        names = {"bos_token": self.tokenizer.decode(tokens.first), "eos_token": self.tokenizer.decode(tokens.last)}
        self.template = model.chat_template(file_template(name, self._header, names, apply_named))

    def encode(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False)

    def encode_whole(self, text: str, templated: bool) -> list[int]:
        # As llama-server does: the first token comes once, whether the template or the tokenizer supplies it.
        supplied = templated and self.tokenizer.encode("")[:1] == [self._tokens.first]
        return self.tokenizer.encode(text.removeprefix(self.tokenizer.decode(self._tokens.first)) if supplied else text)

    def decode(self, tokens: Sequence[int]) -> str:
        return self.tokenizer.decode(tokens, skip_special_tokens=True)

    def piece(self, token: int) -> bytes:
        return self._tokens.pieces[token] if token < self.size else b""

    def difference(self, other: Vocabulary) -> str | None:
        same = isinstance(other, GgufVocabulary) and other._tokens is self._tokens
        return None if same else super().difference(other)

    @cached_property
    def entries(self) -> dict[int, str]:
        return dict(enumerate(self._header.items("tokenizer.ggml.tokens")))


def opened(
    name: str, model: GgufModel, tokens: Tokens, encode: Encode, apply_named: ApplyNamed | None = None
) -> Opened:
    """Ollama's stop strings that are tokens end a reply too. The others get a note, since only a token ends a run."""
    added = {tokens.pieces[token].decode(errors="replace"): token for token in sorted(tokens.added)}
    ends = tokens.ends | {added[stop] for stop in model.stops if stop in added}
    others = ", ".join(repr(stop[:40]) for stop in model.stops if stop not in added)
    note = f"Its stop strings in Ollama end a reply only if they are special tokens, and these aren't: {others}."
    return GgufVocabulary(name, model, tokens, encode, apply_named), ends, (note,) if others else ()
