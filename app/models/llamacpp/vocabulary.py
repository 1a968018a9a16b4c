"""A GGUF file's tokenizer and chat template."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

from draftscope.app.decoding.model import Vocabulary
from draftscope.app.models.gguf.files import ModelFiles
from draftscope.app.models.gguf.template import file_template
from draftscope.app.models.llamacpp.messages import WEIGHTS, Loading, Tokens
from draftscope.app.models.llamacpp.process import LlamaProcess
from draftscope.app.templates.template import ChatTemplate


class GgufTokenizer:
    """What a custom drafter is given, with transformers' names and defaults. A copy starts a process of its own."""

    def __init__(self, paths: list[str], tokens: Tokens, process: LlamaProcess | None = None) -> None:
        self._paths = paths
        self._tokens = tokens
        self._process = process
        self.bos_token_id, self.eos_token_id = (token if token >= 0 else None for token in (tokens.first, tokens.last))

    def __reduce__(self) -> tuple[Any, ...]:
        return GgufTokenizer, (self._paths, self._tokens)

    def __len__(self) -> int:
        return len(self._tokens.pieces)

    def encode(self, text: str, add_special_tokens: bool = True) -> list[int]:
        if self._process is None:
            self._process = LlamaProcess(self._paths[0])
            self._process.call(WEIGHTS, "load", self._paths, Loading(vocabulary_only=True))
        return list(self._process.call(WEIGHTS, "encode", text, add_special_tokens))

    def decode(self, token_ids: Sequence[int] | int, skip_special_tokens: bool = False) -> str:
        """The tokens' text. It needs no process, so that a run's text outlives an abort."""
        pieces = self._tokens.pieces
        skipped = self._tokens.special if skip_special_tokens else ()
        ids = [token_ids] if isinstance(token_ids, int) else token_ids
        known = (pieces[token] for token in ids if 0 <= token < len(pieces) and token not in skipped)
        return b"".join(known).decode(errors="replace")


class GgufVocabulary(Vocabulary):
    def __init__(
        self,
        name: str,
        files: ModelFiles,
        tokens: Tokens,
        process: LlamaProcess,
        template: Callable[[ChatTemplate | None], ChatTemplate | None],
    ) -> None:
        """`template` is given the file's own, and chooses the one to use."""
        self.name = name
        self.size = len(tokens.pieces)
        self.special = tokens.special
        self.added = tokens.added
        self.tokenizer: GgufTokenizer = GgufTokenizer(files.paths, tokens, process)
        self._header = files.header
        self._tokens = tokens
        names = {"bos_token": self.tokenizer.decode(tokens.first), "eos_token": self.tokenizer.decode(tokens.last)}
        self.template = template(
            file_template(name, files.header, names, partial(process.call, WEIGHTS, "apply_named"))
        )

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

    @cached_property
    def entries(self) -> dict[int, str]:
        return dict(enumerate(self._header.items("tokenizer.ggml.tokens")))
