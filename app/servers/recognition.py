"""Decides which kind a server is: by what it says of itself, unless what it sends shows another."""

from contextlib import suppress
from dataclasses import dataclass

from msgspec import Struct

from draftscope.app.servers.chunks import Chunk
from draftscope.app.servers.client import Client
from draftscope.app.servers.faults import ServerError
from draftscope.app.servers.kind import ServerKind
from draftscope.app.servers.registry import GENERIC, SERVERS


class _Meta(Struct):
    n_vocab: int = 1
    n_params: int = 0


class _Listed(Struct):
    id: str
    owned_by: str | None = None
    meta: _Meta | None = None


class _Models(Struct):
    data: list[_Listed]


@dataclass(frozen=True)
class Identity:
    """What a server says of itself and of its model."""

    kind: ServerKind = GENERIC
    model: str = ""
    vocabulary_size: int = 1
    parameters: int = 0

    def sender_of(self, chunk: Chunk) -> ServerKind:
        """The kind that reads a chunk. A proxy may hide a server's name, or list several servers under one."""
        return next((kind for kind in SERVERS.values() if kind.sent(chunk)), self.kind)


async def identify(client: Client, wanted: str = "") -> Identity:
    """The server's kind and model: of several models, the wanted one if it is listed, else the first."""
    listing = await client.ask("/v1/models", _Models)
    models = listing.data if listing and listing.data else [_Listed("")]
    model = next((each for each in models if each.id == wanted), models[0])
    meta = model.meta or _Meta()
    vocabulary_size = meta.n_vocab if 0 < meta.n_vocab < 2**30 else 1
    parameters = meta.n_params if 0 < meta.n_params < 2**53 else 0
    return Identity(await _kind_of(client, model), model.id, vocabulary_size, parameters)


async def _kind_of(client: Client, model: _Listed) -> ServerKind:
    for kind in SERVERS.values():
        if model.owned_by in kind.owners:
            return kind
    for kind in SERVERS.values():
        with suppress(ServerError):  # another kind may answer its question in any way
            if kind.detect and await kind.detect(client):
                return kind
    return GENERIC
