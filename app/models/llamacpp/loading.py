"""Loads a GGUF model into a process of its own, and refuses one that would give wrong tokens."""

import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import psutil
import torch

from draftscope.app.decoding.model import Model, ModelSpec
from draftscope.app.errors import BadInputError
from draftscope.app.models.gguf.files import ModelFiles
from draftscope.app.models.gguf.loading import UNLIMITED_CONTEXT, check_memory, idle_notes
from draftscope.app.models.gguf.names import fetch
from draftscope.app.models.gguf.opening import GgufModel, open_model
from draftscope.app.models.llamacpp import selfcheck
from draftscope.app.models.llamacpp.cached_model import RemoteCache
from draftscope.app.models.llamacpp.messages import WEIGHTS, Build, LlamaShape, Loading
from draftscope.app.models.llamacpp.process import LlamaProcess
from draftscope.app.models.llamacpp.vocabulary import process_vocabulary
from draftscope.app.progress import Monitor
from draftscope.app.storage.measurements import Timings, processor_name, remembered
from draftscope.app.trace.events import ModelInfo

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
        return self.shape.context if self.shape.context > 0 else UNLIMITED_CONTEXT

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


def _load_into(process: LlamaProcess, spec: ModelSpec, model: GgufModel, monitor: Monitor) -> LlamaModel:
    name = spec.name
    files = model.files
    threads = torch.get_num_threads()
    build: Build = process.call(WEIGHTS, "build")
    on_gpu = build.has_gpu and spec.device != "cpu"
    if spec.device not in ("auto", "cpu") and not on_gpu:
        raise BadInputError(f"The installed llama.cpp finds no {spec.device} device here. Choose auto or cpu.")
    if not on_gpu:
        check_memory(name, files.bytes)
    # Linux gives a copy huge pages, which makes a pass faster. A mapped file is kinder where memory is short.
    copied = sys.platform == "linux" and not on_gpu and 2 * files.bytes < psutil.virtual_memory().available
    how = Loading(on_gpu, files.mtp_parameters > 0, copied, adapters=model.adapters)
    process.call(WEIGHTS, "load", files.paths, how, progress=lambda part: monitor.report(f"Loading {name}", part))
    shape: LlamaShape = process.call(WEIGHTS, "shape")
    if not shape.causal:
        raise BadInputError(f"{name} ({files.header.architecture}) isn't a causal language model.")
    vocabulary, ends, stop_notes = process_vocabulary(name, model, process)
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
    notes = (*model.notes, *stop_notes, *idle_notes(spec))
    info = ModelInfo(name, kernel, shape.bytes, shape.layers, shape.parameters, margin, notes, experts)
    return LlamaModel(spec, vocabulary, info, ends, process, files, shape, threads, where, no_trees)


def load_model(spec: ModelSpec, monitor: Monitor) -> LlamaModel:
    model = open_model(spec.name, fetch(spec.name, monitor))
    monitor.report(f"Loading {spec.name}")
    process = LlamaProcess(spec.name)
    process.cancelled = monitor.cancelled
    try:
        return _load_into(process, spec, model, monitor)
    except BaseException:
        process.close()
        raise
