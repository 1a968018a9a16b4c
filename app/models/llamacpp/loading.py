"""Loads a GGUF model into a process of its own, and refuses one that would give wrong tokens."""

import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil
import torch

from draftscope.app.decoding.model import Model, ModelSpec
from draftscope.app.errors import BadInputError, DraftscopeError
from draftscope.app.models.gguf.files import ModelFiles
from draftscope.app.models.gguf.names import fetch
from draftscope.app.models.gguf.opening import GgufModel, open_local, open_model
from draftscope.app.models.llamacpp import install, selfcheck
from draftscope.app.models.llamacpp.cached_model import RemoteCache
from draftscope.app.models.llamacpp.messages import WEIGHTS, Build, LlamaShape, Loading, Tokens
from draftscope.app.models.llamacpp.process import LlamaProcess
from draftscope.app.models.llamacpp.vocabulary import GgufVocabulary
from draftscope.app.progress import Monitor
from draftscope.app.storage.measurements import Timings, processor_name, remembered
from draftscope.app.trace.events import ModelInfo

_UNLIMITED_CONTEXT = 1 << 30
_SMALLEST_MARGIN = 0.0625  # the KV cache has 16 bits whatever the weights have, and a longer text rounds more


@dataclass(frozen=True)
class LlamaModel(Model):
    """A GGUF model that is loaded in llama.cpp's process."""

    process: LlamaProcess
    files: ModelFiles
    shape: LlamaShape
    threads: int
    where: str
    no_trees: str | None

    @property
    def vocabulary_size(self) -> int:
        return self.vocabulary.size

    @property
    def context(self) -> int:
        return self.shape.context if self.shape.context > 0 else _UNLIMITED_CONTEXT

    @property
    def tree_unsupported_reason(self) -> str | None:
        return self.no_trees

    @property
    def machine(self) -> str:
        return self.where

    @property
    def uses_torch_threads(self) -> bool:
        return False

    @property
    def alive(self) -> bool:
        return self.process.alive

    def stop_on(self, cancelled: threading.Event) -> None:
        self.process.cancelled = cancelled

    def new_cache(
        self, rollback: int, between_chunks: Callable[[], None] = lambda: None, taps: tuple[int, ...] = ()
    ) -> RemoteCache:
        assert not taps, "this back end loads no drafter that reads inner layers"
        return RemoteCache(self.process, self.threads, rollback, between_chunks)

    def close(self) -> None:
        self.process.close()


def _check_memory(name: str, files: ModelFiles) -> None:
    free = psutil.virtual_memory().available
    if files.bytes > free:
        raise DraftscopeError(
            f"{name} needs about {files.bytes / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB is free. "
            "Choose a smaller quantization, or close other programs."
        )


def _checked(
    name: str, files: ModelFiles, shape: LlamaShape, subject: str, run_check: Callable[[], Timings]
) -> tuple[str | None, float]:
    """What stands in the way of trees, and the rounding margin."""
    stamps = [(status.st_size, status.st_mtime_ns) for status in (Path(path).stat() for path in files.paths)]
    found = remembered(f"self-check of {files.paths} {stamps} on {subject}", run_check)
    if not found["finite"]:
        raise BadInputError(f"The scores of {name} aren't numbers (NaN). Its weights may be damaged.")
    if not found["rollback"]:
        raise BadInputError(
            f"{name} ({files.header.architecture}) can't roll back its state or check several tokens in one pass."
        )
    no_trees = None
    if shape.recurrent:
        no_trees = "its recurrent layers read tokens strictly one after another"
    elif not found["tree"]:
        no_trees = "its cache can't keep one path of a tree"
    return no_trees, max(_SMALLEST_MARGIN, float(f"{found['margin']:.2g}"))


def _stop_tokens(stops: Sequence[str], tokens: Tokens) -> tuple[set[int], list[str]]:
    """The tokens that are stop strings, and a note on the other strings, since only a token ends a run."""
    added = {tokens.pieces[token].decode(errors="replace"): token for token in tokens.added}
    others = ", ".join(repr(stop[:40]) for stop in stops if stop not in added)
    notes = [f"Its stop strings in Ollama end a reply only if they are special tokens, and these aren't: {others}."]
    return {added[stop] for stop in stops if stop in added}, notes if others else []


def _idle_notes(spec: ModelSpec) -> list[str]:
    notes = [f"The kernels `{spec.kernels}` don't apply to a GGUF file."] if spec.kernels != "auto" else []
    return notes + (["A GGUF draft model isn't quantized further."] if spec.int8 else [])


def _load_into(process: LlamaProcess, spec: ModelSpec, model: GgufModel, monitor: Monitor) -> LlamaModel:
    name = spec.name
    files = model.files
    threads = torch.get_num_threads()
    build: Build = process.call(WEIGHTS, "build")
    on_gpu = build.has_gpu and spec.device != "cpu"
    if spec.device not in ("auto", "cpu") and not on_gpu:
        raise BadInputError(f"The installed llama.cpp finds no {spec.device} device here. Choose auto or cpu.")
    if not on_gpu:
        _check_memory(name, files)
    # Linux gives a copy huge pages, which makes a pass faster. A mapped file is kinder where memory is short.
    copied = sys.platform == "linux" and not on_gpu and 2 * files.bytes < psutil.virtual_memory().available
    how = Loading(on_gpu, files.mtp_parameters > 0, copied, adapters=model.adapters)
    process.call(WEIGHTS, "load", files.paths, how, progress=lambda part: monitor.report(f"Loading {name}", part))
    shape: LlamaShape = process.call(WEIGHTS, "shape")
    if not shape.causal:
        raise BadInputError(f"{name} ({files.header.architecture}) isn't a causal language model.")
    tokens: Tokens = process.call(WEIGHTS, "tokens")
    vocabulary = GgufVocabulary(name, files, tokens, process, model.chat_template)
    device = "a GPU" if on_gpu else f"{threads} cores of {processor_name()}"
    where = f"{device}, llama-cpp-python {build.version}"

    def new_cache(rollback: int) -> RemoteCache:
        monitor.report(f"Checking {name} (first run only)")
        return RemoteCache(process, threads, rollback)

    def run_check() -> Timings:
        return selfcheck.check(new_cache, vocabulary.tokenizer.encode, trees=not shape.recurrent)

    subject = " ".join([where, build.features, *model.adapters])
    no_trees, margin = _checked(name, files, shape, subject, run_check)
    kernel = f"llama.cpp {files.header.quantization}".strip()
    experts = files.header.of_architecture("expert_count")
    stops, stop_notes = _stop_tokens(model.stops, tokens)
    notes = (*model.notes, *stop_notes, *_idle_notes(spec))
    info = ModelInfo(name, kernel, shape.bytes, shape.layers, shape.parameters, margin, notes, experts)
    return LlamaModel(spec, vocabulary, info, tokens.ends | stops, process, files, shape, threads, where, no_trees)


def load_model(spec: ModelSpec, monitor: Monitor) -> LlamaModel:
    model = open_local(spec.name)  # first, so that nobody compiles llama.cpp for a file that it can't load
    if problem := install.problem():
        raise BadInputError(problem)
    model = model or open_model(spec.name, fetch(spec.name, monitor))
    monitor.report(f"Loading {spec.name}")
    process = LlamaProcess(spec.name)
    process.cancelled = monitor.cancelled
    try:
        return _load_into(process, spec, model, monitor)
    except BaseException:
        process.close()
        raise
