"""What Ollama tells of itself and its models."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from msgspec import Struct, field

from draftscope.app.servers.chunks import Body, Count
from draftscope.app.servers.client import Client
from draftscope.app.servers.listing import ListedModel
from draftscope.app.servers.patience import wait_for_load

RUNS_LLAMA_SERVER = (0, 30)  # before, many families ran on an engine of its own
_FOR_EVER = -1
_YEAR_IN_MINUTES = 365 * 24 * 60


class _Version(Struct):
    version: str


class Loaded(Struct):
    name: str
    context_length: Count = 0
    expires_at: str = ""

    @property
    def keep_alive(self) -> str | int | None:
        """How long the model stays loaded, if a request to it has just ended. None leaves that to the server."""
        with suppress(ValueError, TypeError):
            minutes = round((datetime.fromisoformat(self.expires_at) - datetime.now(UTC)).total_seconds() / 60)
            if minutes > 0:
                return _FOR_EVER if minutes > _YEAR_IN_MINUTES else f"{minutes}m"
        return None


class _Running(Struct):
    models: list[Loaded] | None


class _File(Struct):
    format: str = ""


class _Tensor(Struct):
    name: str = ""


class Details(Struct):
    """A model, as /api/show has it."""

    capabilities: list[str] | None = None  # older versions don't tell
    model_info: Body | None = None
    details: _File = field(default_factory=_File)
    modelfile: str = ""
    parameters: str = ""  # those of the Modelfile, one a line
    tensors: list[_Tensor] | None = None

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


async def loaded(client: Client) -> dict[str, Loaded] | None:
    told = await client.ask("/api/ps", _Running)
    return {each.name: each for each in told.models or ()} if told else None


async def loaded_context(client: Client, name: str) -> int:
    """The context length that a model is loaded with. It is 0 if it isn't loaded, and in older versions."""
    return (await loaded(client) or {}).get(name, Loaded(name)).context_length


async def detect(client: Client, models: Sequence[ListedModel]) -> bool:
    """Other servers imitate its endpoints, but their ids don't all have a tag."""
    if not all(":" in model.id for model in models):
        return False
    return await client.ask("/api/version", _Version) is not None and await loaded(client) is not None


async def describe_models(client: Client, models: Sequence[ListedModel]) -> list[ListedModel]:
    running = await loaded(client) or {}
    described = []
    for model in models:
        if model.id in running:
            details = await details_of(client, model.id) or Details()
            described.append(replace(model, state="loaded", generates=not details.lacks("completion")))
        else:
            described.append(replace(model, state="unloaded"))
    return described


async def load(client: Client, name: str) -> None:
    await wait_for_load(client, "/api/generate", {"model": name, "stream": False})
