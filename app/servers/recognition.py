"""Decides which kind a server is: by what it says of itself, unless what it sends shows another."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from draftscope.app.servers.chunks import Chunk
from draftscope.app.servers.client import Client
from draftscope.app.servers.faults import ServerError
from draftscope.app.servers.kind import ServerKind
from draftscope.app.servers.listing import ListedModel, listed_models
from draftscope.app.servers.model_choice import ModelChoice, default_model, named_model
from draftscope.app.servers.registry import GENERIC, SERVERS


@dataclass(frozen=True)
class Identity:
    """What a server says of itself and of its model."""

    kind: ServerKind = GENERIC
    vocabulary_size: int = 1
    parameters: int = 0

    def sender_of(self, chunk: Chunk) -> ServerKind:
        """The kind that reads a chunk. A proxy may hide a server's name, or list several servers under one."""
        return next((kind for kind in SERVERS.values() if kind.sent(chunk)), self.kind)


@dataclass(frozen=True)
class Catalogue:
    """A server's kind and its models."""

    kind: ServerKind
    models: Sequence[ListedModel]

    def choose(self, wanted: str) -> ModelChoice:
        """The model that a run is for. Raises BadInputError with the list if that is in doubt."""
        return named_model(self.models, wanted, self.kind.takes_unlisted) if wanted else default_model(self.models)

    def identity(self, model: ListedModel) -> Identity:
        return Identity(_owning(model) or self.kind, model.vocabulary_size, model.parameters)


async def read_catalogue(client: Client) -> Catalogue:
    """The server's models, with which of them are loaded. Asking loads none."""
    models = await listed_models(client)
    kind = await _kind_of(client, models)
    return Catalogue(kind, await kind.describe_models(client, models) if kind.describe_models else models)


async def identify(client: Client) -> Identity:
    """What holds for a request to any of the server's models. Asking loads none."""
    models = await listed_models(client)
    kind = await _kind_of(client, models)
    return Catalogue(kind, models).identity(models[0]) if len(models) == 1 else Identity(kind)


def _owning(model: ListedModel) -> ServerKind | None:
    return next((kind for kind in SERVERS.values() if model.owner in kind.owners), None)


async def _kind_of(client: Client, models: Sequence[ListedModel]) -> ServerKind:
    owning = [_owning(model) for model in models]
    if owning and owning[0] and all(kind is owning[0] for kind in owning):
        return owning[0]
    for kind in SERVERS.values():
        with suppress(ServerError):  # another kind may answer its question in any way
            if kind.detect and await kind.detect(client, models):
                return kind
    return GENERIC
