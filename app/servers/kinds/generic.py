"""Any other OpenAI-compatible server. It may be one of the known kinds behind a proxy."""

from collections.abc import Iterable

from draftscope.app.servers.kind import ServerKind


def generic_kind(known: Iterable[ServerKind]) -> ServerKind:
    probed = [kind for kind in known if kind.probed_by_relay]
    return ServerKind(
        name="",
        round_fields=lambda path, body: [field for kind in probed for field in kind.round_fields(path, body)],
        takes_probes=True,
    )
