"""The models that a server lists."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from msgspec import Struct

from draftscope.app.servers.chunks import Body
from draftscope.app.servers.client import Client
from draftscope.app.settings.prompts.json_values import as_text, field_at

State = Literal["loaded", "loading", "unloaded"]


@dataclass(frozen=True)
class ListedModel:
    """An entry of /v1/models."""

    id: str
    owner: str = ""
    aliases: tuple[str, ...] = ()
    state: State | None = None  # where the server tells
    generates: bool = True  # false for one that only embeds or ranks
    vocabulary_size: int = 1
    parameters: int = 0
    entry: Body = field(default_factory=dict, repr=False, compare=False)  # for its kind of server to read


class _Listing(Struct):
    data: list[Any] | None = None


def strings_in(value: Any) -> tuple[str, ...]:
    return tuple(each for each in value if each and isinstance(each, str)) if isinstance(value, list) else ()


def _count(value: Any, limit: int) -> int:
    return value if type(value) is int and 0 < value < limit else 0


def _model_in(entry: Body) -> ListedModel:
    return ListedModel(
        entry["id"],
        as_text(entry.get("owned_by")),
        strings_in(entry.get("aliases")),
        vocabulary_size=_count(field_at(entry, "meta", "n_vocab"), 2**30) or 1,
        parameters=_count(field_at(entry, "meta", "n_params"), 2**53),
        entry=entry,
    )


async def listed_models(client: Client) -> list[ListedModel]:
    listing = await client.ask("/v1/models", _Listing)
    entries = listing.data if listing and listing.data else []
    models = [_model_in(entry) for entry in entries if isinstance(field_at(entry, "id"), str)]
    return list({model.id: model for model in models}.values())


async def all_loaded(client: Client, models: Sequence[ListedModel]) -> list[ListedModel]:
    """The models of a server that holds all that it lists: one model, its other names and its adapters."""
    return [replace(model, state="loaded") for model in models]
