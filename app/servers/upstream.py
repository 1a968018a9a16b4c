"""What the relay knows of the server behind it."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from time import monotonic

from draftscope.app.servers.chunks import Body
from draftscope.app.servers.client import Client
from draftscope.app.servers.faults import ServerError, stalled
from draftscope.app.servers.recognition import Identity, identify

_PATIENCE_SECONDS = 3.0  # a client's request may be waiting
_RESTART_SECONDS = 1.0  # the shortest pause in which a server may have been restarted


@dataclass(frozen=True)
class Upstream:
    """What the server says of itself. It is set whole, since requests arrive while it is being asked."""

    identity: Identity = field(default_factory=Identity)
    defaults: Body = field(default_factory=dict)  # the sampling of a request that gives none, where it is told


async def ask_upstream(client: Client) -> Upstream:
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            identity = await identify(client)
    except TimeoutError:
        raise stalled(_PATIENCE_SECONDS) from None
    if identity.kind.default_sampling:
        with suppress(ServerError, TimeoutError):  # its replies can be read without
            async with asyncio.timeout(_PATIENCE_SECONDS):
                return Upstream(identity, await identity.kind.default_sampling(client))
    return Upstream(identity)


class UpstreamKeeper:
    """Asks again whenever another server may have taken the address: after a fault, a pause or a change of label."""

    def __init__(self, changed: Callable[[], None]) -> None:
        self.known: Upstream | None = None
        self._changed = changed
        self._label = ""
        self._open_requests = 0
        self._last_heard = 0.0

    async def refresh(self, client: Client, label: str) -> None:
        paused = not self._open_requests and monotonic() - self._last_heard > _RESTART_SECONDS
        if self.known and label == self._label and not paused:
            return
        upstream = await ask_upstream(client)
        if (upstream, label) != (self.known, self._label):
            self._changed()
        self.known = upstream
        self._label = label
        self._last_heard = monotonic()

    def forget(self) -> None:
        self.known = None

    def note_request(self) -> None:
        self._open_requests += 1

    def note_end(self) -> None:
        self._open_requests -= 1
        self._last_heard = monotonic()
