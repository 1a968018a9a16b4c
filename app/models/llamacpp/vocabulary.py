"""A GGUF file's vocabulary, as llama.cpp's process gives it."""

from functools import partial
from typing import Any

from draftscope.app.models.gguf.opening import GgufModel
from draftscope.app.models.gguf.tokenizer.common import Opened, opened
from draftscope.app.models.llamacpp.messages import WEIGHTS, Loading
from draftscope.app.models.llamacpp.process import LlamaProcess


class _RemoteEncoder:
    """A copy starts a process of its own."""

    def __init__(self, paths: list[str], process: LlamaProcess | None = None) -> None:
        self._paths = paths
        self._process = process

    def __reduce__(self) -> tuple[Any, ...]:
        return _RemoteEncoder, (self._paths,)

    def encode(self, text: str, framed: bool) -> list[int]:
        if self._process is None:
            self._process = LlamaProcess(self._paths[0])
            self._process.call(WEIGHTS, "load", self._paths, Loading(vocabulary_only=True))
        return list(self._process.call(WEIGHTS, "encode", text, framed))


def process_vocabulary(name: str, model: GgufModel, process: LlamaProcess) -> Opened:
    """The vocabulary of the model that the process has loaded."""
    encoder = _RemoteEncoder(model.files.paths, process)
    apply_named = partial(process.call, WEIGHTS, "apply_named")
    return opened(name, model, process.call(WEIGHTS, "tokens"), encoder.encode, apply_named)
