"""What the relay knows of the server behind it."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field

from draftscope.app.servers.chunks import Body
from draftscope.app.servers.client import Client
from draftscope.app.servers.faults import ServerError, stalled
from draftscope.app.servers.recognition import Identity, identify

_PATIENCE_SECONDS = 3.0  # a client's request may be waiting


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
