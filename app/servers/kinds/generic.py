"""Any other OpenAI-compatible server. It may be one of the known kinds behind a proxy."""

from collections.abc import Iterable
from dataclasses import replace

from draftscope.app.servers.kind import ServerKind


def asked_as_unknown(server: ServerKind, known: Iterable[ServerKind]) -> ServerKind:
    """The server, with the fields of the kinds that it may hide."""
    probed = [kind for kind in known if kind.probed_by_relay]
    return replace(
        server,
        round_fields=lambda path, body: [field for kind in probed for field in kind.round_fields(path, body)],
        own_sampling=lambda settings: dict(item for kind in probed for item in kind.own_sampling(settings).items()),
        takes_probes=True,
    )
