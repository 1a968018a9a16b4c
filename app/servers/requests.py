"""The request that `tune` sends to the llama-server that it starts."""

from draftscope.app.servers.chunks import Body
from draftscope.app.servers.kinds.llama_server.endpoints import llama_prompt, llama_request

__all__ = ["Body", "llama_prompt", "llama_request"]
