"""LM Studio, which lists every model on its disk, and may unload one to load another."""

from collections.abc import Sequence
from dataclasses import replace

from msgspec import Struct

from draftscope.app.servers.client import Client
from draftscope.app.servers.kind import ServerKind
from draftscope.app.servers.listing import ListedModel, State

_STATES: dict[str, State] = {"loaded": "loaded", "loading": "loading", "not-loaded": "unloaded"}


class _Model(Struct):
    id: str
    type: str = ""
    state: str = ""


class _Models(Struct):
    data: list[_Model]


async def _describe_models(client: Client, models: Sequence[ListedModel]) -> list[ListedModel]:
    told = await client.ask("/api/v0/models", _Models)
    details = {each.id: each for each in (told.data if told else ())}
    return [
        replace(model, state=_STATES.get(own.state), generates=not own.type.startswith("embedding"))
        if (own := details.get(model.id))
        else model
        for model in models
    ]


SERVER = ServerKind(
    name="LM Studio",
    owners=("organization_owner",),
    describe_models=_describe_models,
    honours=("top_k", "repetition_penalty"),
)
