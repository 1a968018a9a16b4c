"""What transformers made of a model's config and tokenizer, kept so that later loads needn't import it.

The import takes as long as torch's own, and the lean pass on a CPU has no other use for it.
"""

import json
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import msgspec
import torch
from tokenizers import Tokenizer

from draftscope.app.decoding.model import Vocabulary
from draftscope.app.models.hub.tokenizer import (
    HubVocabulary,
    hub_template,
    is_byte_level,
    load_tokenizer,
    quieten_transformers,
    template_sources,
)
from draftscope.app.models.pytorch.config import ModelConfig, read_config
from draftscope.app.storage.cache import CacheEntry, DiskCache, files_stamp
from draftscope.app.storage.paths import cache_folder

# With these as transformers' base class has them, a tokenizer does what its back end does.
_METHODS = ("encode", "_encode_plus", "decode", "_decode", "convert_ids_to_tokens", "get_vocab")


class _Description(msgspec.Struct):
    fields: str  # JSON, as is the next, since a config may hold infinities
    attributes: str
    notes: tuple[str, ...]
    backend: str
    split_special_tokens: bool
    added: set[int]
    special: set[int]
    end_tokens: set[int]
    templates: dict[str, str]
    template_tokens: dict[str, str]


@lru_cache(maxsize=1)  # a draft model usually has its target's
def _open_backend(serialized: str, split_special_tokens: bool) -> Any:
    backend = Tokenizer.from_str(serialized)
    backend.no_truncation()
    backend.no_padding()
    backend.encode_special_tokens = split_special_tokens
    return backend


class _RememberedVocabulary(HubVocabulary):
    def __init__(self, name: str, folder: Path, description: _Description) -> None:
        self.name = name
        self._folder = folder
        self._backend = backend = _open_backend(description.backend, description.split_special_tokens)
        self.size = backend.get_vocab_size()
        self._byte_level = is_byte_level(backend)
        self.added = description.added
        self.special = description.special
        self.end_tokens = description.end_tokens
        self.template = hub_template(name, description.templates, description.template_tokens)

    @cached_property
    def tokenizer(self) -> Any:
        quieten_transformers()
        return load_tokenizer(self.name, self._folder, read_config(self.name, self._folder).whole)

    def difference(self, other: Vocabulary) -> str | None:
        same = isinstance(other, _RememberedVocabulary) and other._backend is self._backend
        return None if same else super().difference(other)

    def _encode(self, text: str, add_special_tokens: bool) -> list[int]:
        return list(self._backend.encode(text, add_special_tokens=add_special_tokens).ids)

    def _decode(self, tokens: list[int]) -> str:
        return str(self._backend.decode(tokens, skip_special_tokens=True))

    def _spelling(self, token: int) -> str | None:
        spelling: str | None = self._backend.id_to_token(token)
        return spelling

    def _ids(self) -> dict[str, int]:
        ids: dict[str, int] = self._backend.get_vocab()
        return ids


def _entry(folder: Path, stamp: str) -> CacheEntry[_Description]:
    return DiskCache(cache_folder() / "descriptions", _Description).entry(folder.resolve(), stamp)


def stamp_of(folder: Path) -> str:
    """The stamp of all of a model's files. Take it before reading them, so that a change meanwhile counts."""
    return files_stamp(file for file in sorted(folder.iterdir()) if file.is_file())


def recall(name: str, folder: Path, stamp: str) -> tuple[ModelConfig, HubVocabulary] | None:
    """The config and vocabulary, if they are kept. The config is a plain namespace of what transformers' would hold."""
    if description := _entry(folder, stamp).read():
        with suppress(Exception):  # what the libraries can't read back is read anew from the model
            config = SimpleNamespace(**json.loads(description.attributes))
            config.dtype = config.dtype and getattr(torch, config.dtype)
            vocabulary = _RememberedVocabulary(name, folder, description)
            return ModelConfig(json.loads(description.fields), config, config, description.notes), vocabulary
    return None


def remember(folder: Path, stamp: str, config: ModelConfig, vocabulary: HubVocabulary) -> None:
    """Keeps them, unless the model needs transformers' code: for scaled RoPE, or a tokenizer with ways of its own."""
    from transformers import TokenizersBackend

    tokenizer = vocabulary.tokenizer
    plain = all(getattr(type(tokenizer), name) is getattr(TokenizersBackend, name) for name in _METHODS)
    if not plain or config.whole is not config.text or config.text.rope_parameters["rope_type"] != "default":
        return
    description = _Description(
        json.dumps(config.fields),
        config.text.to_json_string(use_diff=False),
        config.notes,
        tokenizer.backend_tokenizer.to_str(),
        bool(tokenizer.split_special_tokens),
        vocabulary.added,
        vocabulary.special,
        vocabulary.end_tokens,
        template_sources(tokenizer),
        tokenizer.special_tokens_map,
    )
    _entry(folder, stamp).write(description)
