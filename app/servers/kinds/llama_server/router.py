"""llama-server as a router, which loads a model for any request that names it, and may unload another for it."""

from collections.abc import Sequence
from dataclasses import replace

from draftscope.app.servers.client import Client
from draftscope.app.servers.listing import ListedModel, State, strings_in
from draftscope.app.servers.patience import wait_for_load
from draftscope.app.settings.prompts.json_values import field_at

# One that sleeps keeps its place, and wakes on a request.
_STATES: dict[str, State] = {"loaded": "loaded", "loading": "loading", "sleeping": "loading"}
_NOT_GENERATING = frozenset({"--embedding", "--embeddings", "--rerank", "--reranking"})


def _described(model: ListedModel) -> ListedModel:
    status = field_at(model.entry, "status", "value")
    if not isinstance(status, str):  # no router
        return replace(model, state="loaded")
    arguments = strings_in(field_at(model.entry, "status", "args"))
    return replace(model, state=_STATES.get(status, "unloaded"), generates=_NOT_GENERATING.isdisjoint(arguments))


async def describe_models(client: Client, models: Sequence[ListedModel]) -> list[ListedModel]:
    return [_described(model) for model in models]


async def load(client: Client, name: str) -> None:
    """Not by /models/load, which would override a router that was told never to load on demand."""
    await wait_for_load(client, "/tokenize", {"model": name, "content": ""})
