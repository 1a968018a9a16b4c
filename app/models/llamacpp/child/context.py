"""A llama.cpp context that grows with its text, since a model's whole context can take many gigabytes."""

import ctypes
from collections.abc import Sequence
from typing import Any, NamedTuple

import llama_cpp
import numpy as np
from numpy.typing import NDArray

from draftscope.app.models.llamacpp.child import log
from draftscope.app.models.llamacpp.messages import BATCH_TOKENS, MAX_OUTPUTS

llama: Any = llama_cpp  # its annotations don't tell a null from a pointer
Rows = NDArray[np.float32]

_FIRST_CELLS = 768
_SPARE_CELLS = 512
_FIRST_SEQUENCES = 32
_MAX_SEQUENCES = 256
_MAX_SNAPSHOTS = 16  # each is a copy of all recurrent state
_RECURRENT_PART = llama.LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY


class BatchToken(NamedTuple):
    token: int
    position: int
    sequences: Sequence[int] = (0,)


class LlamaContext:
    def __init__(
        self,
        model: Any,
        threads: int,
        on_gpu: bool,
        recurrent: bool,
        rollback: int,
        mtp_head: bool,
        gives_states: bool,
        adapters: Sequence[Any],
    ) -> None:
        self._model = model
        self._adapters = adapters
        self._mtp_head = mtp_head
        self._gives_states = gives_states
        self.recurrent = recurrent
        self._window = llama.llama_model_n_swa(model)
        vocabulary = llama.llama_model_get_vocab(model)
        self._rows = llama.llama_vocab_n_tokens(vocabulary)
        self._width = llama.llama_model_n_embd_out(model)
        count = ctypes.c_int32()
        suppressed = llama.llama_vocab_get_suppress_tokens(vocabulary, ctypes.byref(count))
        self._suppressed = suppressed[: count.value] if count.value else []

        self._options = options = llama.llama_context_default_params()
        options.n_batch = options.n_ubatch = BATCH_TOKENS
        options.n_outputs_max = MAX_OUTPUTS
        options.n_outputs_max_per_seq = 0
        options.n_threads = options.n_threads_batch = threads
        options.offload_kqv = options.op_offload = on_gpu
        options.kv_unified = options.swa_full = True
        options.n_rs_seq = min(rollback, _MAX_SNAPSHOTS) if recurrent else 0
        options.ctx_type = llama.LLAMA_CONTEXT_TYPE_MTP if mtp_head else llama.LLAMA_CONTEXT_TYPE_DEFAULT
        self._open(_FIRST_CELLS, 1 if recurrent else _FIRST_SEQUENCES)

    def _open(self, cells: int, sequences: int) -> None:
        self._options.n_ctx = cells
        self._options.n_seq_max = sequences
        self._context = llama.llama_init_from_model(self._model, self._options)
        if not self._context:
            self._cells = self._sequences = 0
            raise log.failure("failed to allocate a context")
        self._cells = llama.llama_n_ctx(self._context)
        self._sequences = sequences
        self._memory = llama.llama_get_memory(self._context)
        self._batch = llama.llama_batch_ext_init(self._context)
        self.snapshots: int = llama.llama_n_rs_seq(self._context)  # 0 where llama.cpp has none for this family
        if self._gives_states:
            llama.llama_set_embeddings_nextn(self._context, True, False)
        if count := len(self._adapters):
            adapters = (llama.llama_adapter_lora_p_ctypes * count)(*self._adapters)
            if llama.llama_set_adapters_lora(self._context, adapters, count, (ctypes.c_float * count)(*[1.0] * count)):
                raise log.failure("failed to apply lora adapter")

    def close(self) -> None:
        if self._context:
            llama.llama_batch_ext_free(self._batch)
            llama.llama_free(self._context)
            self._context = None

    def reserve(self, cells: int, sequences: int = 1) -> None:
        if cells <= self._cells and sequences <= self._sequences:
            return
        state = (ctypes.c_uint8 * llama.llama_state_get_size(self._context))()
        size = llama.llama_state_get_data(self._context, state, len(state))
        cells = self._cells if cells <= self._cells else max(cells + _SPARE_CELLS, self._cells * 3 // 2)
        sequences = self._sequences if sequences <= self._sequences else min(_MAX_SEQUENCES, 2 * sequences)
        self.close()
        self._open(cells, sequences)
        if not llama.llama_state_set_data(self._context, state, size):
            raise log.failure("it couldn't move the cache into a larger one")

    def run(self, entries: Sequence[BatchToken], outputs: int, states: Rows | None = None) -> tuple[Rows, Rows]:
        """Logits of the last `outputs` entries, and the hidden states of all if an MTP head can use them."""
        batch = self._batch
        llama.llama_batch_ext_clear(batch)
        for row, (token, position, (first, *others)) in enumerate(entries):
            if llama.llama_batch_ext_add_token(batch, first, token) < 0:
                raise log.failure(f"token {token} doesn't fit into the pass")
            for sequence in others:
                llama.llama_batch_ext_add_seq(batch, row, sequence)
            llama.llama_batch_ext_set_pos(batch, row, ctypes.byref(llama.llama_pos(position)))
            if states is not None:
                data = states[row].ctypes.data_as(ctypes.POINTER(ctypes.c_float))
                llama.llama_batch_ext_set_embd_state(batch, row, llama.llama_embd(data, 1, self._width))
            if row >= len(entries) - outputs:
                llama.llama_batch_ext_set_output_logits(batch, row, True)
        if status := llama.llama_process(self._context, llama.LLAMA_PROCESS_TYPE_DECODE, batch):
            raise log.failure(f"a pass ended with status {status}")
        logits = _copied(llama.llama_get_logits(self._context), outputs, self._rows)
        logits[:, self._suppressed] = -np.inf
        if not self._gives_states:
            return logits, np.empty((len(entries), 0), np.float32)
        return logits, _copied(llama.llama_get_embeddings_nextn(self._context), len(entries), self._width)

    def remove(self, sequence: int, start: int) -> bool:
        """Removes a sequence from `start` on. False, with nothing changed, if recurrent state can't go back so far."""
        return bool(llama.llama_memory_seq_rm(self._memory, sequence, start, -1))

    def share(self, source: int, destination: int, start: int, end: int) -> None:
        llama.llama_memory_seq_cp(self._memory, source, destination, start, end)

    def has_window_at(self, length: int) -> bool:
        """Whether the sliding window at this length is still there, since its old cells can be reused."""
        if not self._window or self.recurrent:
            return True
        return bool(0 <= llama.llama_memory_seq_pos_min(self._memory, 0) <= max(0, length - self._window + 1))

    def save_recurrent_state(self) -> Any:
        state = (ctypes.c_uint8 * llama.llama_state_seq_get_size_ext(self._context, 0, _RECURRENT_PART))()
        llama.llama_state_seq_get_data_ext(self._context, state, len(state), 0, _RECURRENT_PART)
        return state

    def restore_recurrent_state(self, state: Any) -> bool:
        return bool(llama.llama_state_seq_set_data_ext(self._context, state, len(state), 0, _RECURRENT_PART))

    def clear(self) -> None:
        llama.llama_memory_clear(self._memory, False)


def _copied(pointer: Any, rows: int, width: int) -> Rows:
    if not pointer:
        raise log.failure("a pass gave no output")
    copy = np.empty((rows, width), np.float32)
    ctypes.memmove(copy.ctypes.data, pointer, copy.nbytes)
    return copy
