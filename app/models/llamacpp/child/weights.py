"""One loaded GGUF model: its tokenizer, its facts and the KV caches that run on it."""

import ctypes
import os
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

import llama_cpp

from draftscope.app.models.gguf.tokenizer.tokens import Tokens
from draftscope.app.models.llamacpp.child import log
from draftscope.app.models.llamacpp.child.cache import SequenceCache
from draftscope.app.models.llamacpp.child.context import LlamaContext
from draftscope.app.models.llamacpp.messages import WEIGHTS, Build, LlamaShape, Loading

llama: Any = llama_cpp  # its annotations don't tell a null from a pointer

_SPECIAL = llama.LLAMA_TOKEN_ATTR_CONTROL | llama.LLAMA_TOKEN_ATTR_UNKNOWN | llama.LLAMA_TOKEN_ATTR_UNUSED
_ADDED = _SPECIAL | llama.LLAMA_TOKEN_ATTR_USER_DEFINED
_PROGRESS_STEP = 0.02


class LlamaWeights:
    def __init__(self, report: Callable[[float], None]) -> None:
        self._report = report
        self._handles = count(WEIGHTS + 1)
        self.caches: dict[int, SequenceCache] = {}
        log.capture()
        llama.llama_backend_init()

    def build(self) -> Build:
        features = llama.llama_print_system_info().decode()
        return Build(llama.__version__, features, bool(llama.llama_supports_gpu_offload()))

    def load(self, paths: Sequence[str], how: Loading) -> None:
        reported = 0.0

        def progress(fraction: float, _: object) -> bool:
            nonlocal reported
            if fraction >= reported + _PROGRESS_STEP:
                reported = fraction
                self._report(fraction)
            return True

        options = llama.llama_model_default_params()
        options.n_gpu_layers = -1 if how.on_gpu else 0
        options.load_mtp = how.mtp
        options.vocab_only = how.vocabulary_only
        if how.copied:
            options.load_mode = llama.LLAMA_LOAD_MODE_NONE
        options.progress_callback = callback = llama.llama_progress_callback(progress)
        names = (ctypes.c_char_p * len(paths))(*map(os.fsencode, paths))
        self._model = llama.llama_model_load_from_splits(names, len(paths), options)
        del callback  # held until now, since llama.cpp keeps only its address
        if not self._model:
            raise log.failure("it gave no reason")
        self._vocabulary = llama.llama_model_get_vocab(self._model)
        self._adapters = [llama.llama_adapter_lora_init(self._model, os.fsencode(path)) for path in how.adapters]
        if not all(self._adapters):
            raise log.failure("failed to apply lora adapter")
        self._on_gpu = how.on_gpu
        self._mtp = how.mtp

    def shape(self) -> LlamaShape:
        model = self._model
        return LlamaShape(
            layers=llama.llama_model_n_layer(model),
            mtp_layers=llama.llama_model_n_layer_nextn(model) if self._mtp else 0,
            parameters=llama.llama_model_n_params(model),
            bytes=llama.llama_model_size(model),
            context=llama.llama_model_n_ctx_train(model),
            recurrent=llama.llama_model_is_recurrent(model) or llama.llama_model_is_hybrid(model),
            causal=llama.llama_model_has_decoder(model)
            and not (llama.llama_model_has_encoder(model) or llama.llama_model_is_diffusion(model)),
        )

    def _piece(self, token: int, room: int = 64) -> bytes:
        buffer = ctypes.create_string_buffer(room)
        size = llama.llama_token_to_piece(self._vocabulary, token, buffer, room, 0, True)
        return buffer.raw[:size] if size >= 0 else self._piece(token, -size)

    def tokens(self) -> Tokens:
        vocabulary = self._vocabulary
        ids = range(llama.llama_vocab_n_tokens(vocabulary))
        kinds = [llama.llama_vocab_get_attr(vocabulary, token) for token in ids]
        return Tokens(
            pieces=[self._piece(token) for token in ids],
            special={token for token in ids if kinds[token] & _SPECIAL},
            added={token for token in ids if kinds[token] & _ADDED},
            ends=frozenset(token for token in ids if llama.llama_vocab_is_eog(vocabulary, token)),
            first=llama.llama_vocab_bos(vocabulary),
            last=llama.llama_vocab_eos(vocabulary),
        )

    def encode(self, text: str, framed: bool) -> list[int]:
        """The text's token ids. `framed` adds the tokens that the model wants around a text."""
        data = text.encode(errors="replace")
        size = -llama.llama_tokenize(self._vocabulary, data, len(data), None, 0, framed, True)
        tokens = (llama.llama_token * size)()
        llama.llama_tokenize(self._vocabulary, data, len(data), tokens, size, framed, True)
        return list(tokens)

    def apply_named(self, name: str, turns: list[tuple[str, str]], room: int = 4096) -> str | None:
        """The prompt in one of llama.cpp's built-in formats, or None if it has none of that name."""
        encoded = [(role.encode(), content.encode()) for role, content in turns]
        chat = (llama.llama_chat_message * len(turns))(*encoded)
        buffer = ctypes.create_string_buffer(room)
        size = llama.llama_chat_apply_template(name.encode(), chat, len(turns), True, buffer, room)
        if size < 0:
            return None
        return buffer.raw[:size].decode() if size <= room else self.apply_named(name, turns, size)

    def new_cache(self, threads: int, rollback: int, mtp_head: bool) -> int:
        recurrent = self.shape().recurrent and not mtp_head
        context = LlamaContext(
            self._model,
            threads,
            self._on_gpu,
            recurrent,
            rollback,
            mtp_head=mtp_head,
            gives_states=self._mtp,
            adapters=() if mtp_head else self._adapters,
        )
        handle = next(self._handles)
        self.caches[handle] = SequenceCache(context)
        return handle
