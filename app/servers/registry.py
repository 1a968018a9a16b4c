"""The kinds of server that there are."""

from importlib import import_module

from draftscope.app.servers.chunks import Body
from draftscope.app.servers.kind import ServerKind
from draftscope.app.servers.kinds.generic import asked_as_unknown

# Each of these modules of `app.servers.kinds` declares a SERVER. Of two that recognize a chunk, the first reads it.
_MODULES = (
    "llama_server",
    "llama_swap",
    "lm_studio",
    "mlx_lm",
    "ollama",
    "sglang",
    "vllm",
)

_DECLARED: list[ServerKind] = [import_module(f"draftscope.app.servers.kinds.{module}").SERVER for module in _MODULES]

SERVERS = {kind.name: asked_as_unknown(kind, _DECLARED) if kind.is_proxy else kind for kind in _DECLARED}
GENERIC = asked_as_unknown(ServerKind(name=""), _DECLARED)
PROBES: Body = {name: value for kind in SERVERS.values() for name, value in kind.probe.items()}
CLOSING_FIELDS = frozenset(name for kind in SERVERS.values() for name in kind.closing_fields)
