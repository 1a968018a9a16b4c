"""The kinds of server that there are."""

from importlib import import_module

from draftscope.app.servers.chunks import Body
from draftscope.app.servers.kind import ServerKind
from draftscope.app.servers.kinds.generic import generic_kind

# Each of these modules of `app.servers.kinds` declares a SERVER. Of two that recognize a chunk, the first reads it.
_MODULES = (
    "llama_server",
    "sglang",
    "vllm",
)

SERVERS: dict[str, ServerKind] = {
    kind.name: kind for kind in (import_module(f"draftscope.app.servers.kinds.{module}").SERVER for module in _MODULES)
}
GENERIC = generic_kind(SERVERS.values())
PROBES: Body = {name: value for kind in SERVERS.values() for name, value in kind.probe.items()}
CLOSING_FIELDS = frozenset(name for kind in SERVERS.values() for name in kind.closing_fields)
