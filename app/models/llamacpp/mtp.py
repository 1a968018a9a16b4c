"""The MTP layer inside a GGUF file, which llama.cpp runs in a context of its own."""

from draftscope.app.models.gguf.screening import no_mtp_layers
from draftscope.app.models.llamacpp.cached_model import RemoteCache
from draftscope.app.models.llamacpp.loading import LlamaModel
from draftscope.app.trace.events import ModelInfo


class FileHead:
    """A GGUF file's own MTP head. Of several MTP layers, the first is applied again for each further guess."""

    portable = True

    def __init__(self, target: LlamaModel) -> None:
        parameters = target.files.mtp_parameters
        if not (parameters and target.shape.mtp_layers):
            raise no_mtp_layers(target.name)
        self._target = target
        memory = target.shape.bytes * parameters // max(1, target.shape.parameters)
        self.info = ModelInfo(f"{target.name}'s own MTP head", target.info.kernel, memory, 1, parameters)

    def new_cached_head(self) -> RemoteCache:
        return RemoteCache(self._target.process, self._target.threads, rollback=0, mtp_head=True)
