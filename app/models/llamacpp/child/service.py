"""What answers the app's calls in llama.cpp's process."""

from typing import Any

from draftscope.app.models.llamacpp.child import log
from draftscope.app.models.llamacpp.child.weights import LlamaWeights
from draftscope.app.models.llamacpp.messages import WEIGHTS
from draftscope.app.progress import Monitor


class LlamaService:
    def __init__(self, monitor: Monitor) -> None:
        self._weights = LlamaWeights(lambda fraction: monitor.report("Loading", fraction))

    def call(self, handle: int, method: str, arguments: tuple[Any, ...], released: list[int]) -> Any:
        """Calls a method of the weights or of a KV cache, after closing those that the app no longer holds."""
        caches = self._weights.caches
        for each in released:
            caches.pop(each).close()
        log.forget()
        return getattr(self._weights if handle == WEIGHTS else caches[handle], method)(*arguments)
