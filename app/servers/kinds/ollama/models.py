"""What Ollama tells of itself and its models."""

import re
from collections.abc import Sequence
from dataclasses import replace

from msgspec import Struct

from draftscope.app.servers.chunks import Body, Count
from draftscope.app.servers.client import Client
from draftscope.app.servers.listing import ListedModel
from draftscope.app.servers.patience import wait_for_load


class _Version(Struct):
    version: str


class _Loaded(Struct):
    name: str
    context_length: Count = 0


class _Running(Struct):
    models: list[_Loaded] | None


class Details(Struct):
    """A model, as /api/show has it."""

    capabilities: list[str] | None = None  # older versions don't tell
    model_info: Body | None = None

    @property
    def architecture(self) -> str:
        return str((self.model_info or {}).get("general.architecture"))

    @property
    def trained_context(self) -> object:
        return (self.model_info or {}).get(f"{self.architecture}.context_length")

    def lacks(self, capability: str) -> bool:
        return self.capabilities is not None and capability not in self.capabilities


async def version_of(client: Client) -> tuple[int, ...] | None:
    """None if it doesn't tell. A build from source calls itself 0.0.0."""
    told = await client.ask("/api/version", _Version)
    numbers = tuple(map(int, re.findall(r"[0-9]{1,6}", told.version)[:3])) if told else ()
    return numbers if any(numbers) else None


async def details_of(client: Client, name: str) -> Details | None:
    return await client.ask("/api/show", Details, {"model": name})


async def loaded_contexts(client: Client) -> dict[str, int] | None:
    """The context length of each loaded model, which is 0 in older versions."""
    told = await client.ask("/api/ps", _Running)
    return {each.name: each.context_length for each in told.models or ()} if told else None


async def detect(client: Client, models: Sequence[ListedModel]) -> bool:
    """Other servers imitate its endpoints, but their ids don't all have a tag."""
    if not all(":" in model.id for model in models):
        return False
    return await client.ask("/api/version", _Version) is not None and await loaded_contexts(client) is not None


async def describe_models(client: Client, models: Sequence[ListedModel]) -> list[ListedModel]:
    loaded = await loaded_contexts(client) or {}
    described = []
    for model in models:
        if model.id in loaded:
            details = await details_of(client, model.id) or Details()
            described.append(replace(model, state="loaded", generates=not details.lacks("completion")))
        else:
            described.append(replace(model, state="unloaded"))
    return described


async def load(client: Client, name: str) -> None:
    await wait_for_load(client, "/api/generate", {"model": name, "stream": False})
