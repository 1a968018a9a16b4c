"""llama-swap, a proxy that starts a server for the model that a request names, and stops another for it."""

from collections.abc import Sequence
from dataclasses import replace
from urllib.parse import quote

from msgspec import Struct

from draftscope.app.servers.client import Client
from draftscope.app.servers.kind import ServerKind
from draftscope.app.servers.listing import ListedModel, State, strings_in
from draftscope.app.servers.patience import wait_for_load
from draftscope.app.settings.prompts.json_values import field_at

_OWNER = "llama-swap"
_STATES: dict[str, State] = {"ready": "loaded", "starting": "loading"}


class _Process(Struct):
    model: str
    state: str = "ready"


class _Running(Struct):
    running: list[_Process] | None


def _own_field(model: ListedModel, name: str) -> object:
    return field_at(model.entry, "meta", "llamaswap", name)


async def _describe_models(client: Client, models: Sequence[ListedModel]) -> list[ListedModel]:
    told = await client.ask("/running", _Running)
    states = {each.model: _STATES.get(each.state, "unloaded") for each in (told.running if told else None) or ()}
    listed = {model.id: model for model in models if _own_field(model, "type") != "alias"}
    unlisted = [ListedModel(name, _OWNER) for name in states if name not in listed]
    described = []
    for model in (*listed.values(), *unlisted):
        is_own = told is not None and _own_field(model, "type") in (None, "model")  # else a peer's, or a selector
        state = states.get(model.id, "unloaded") if is_own else None
        described.append(replace(model, aliases=strings_in(_own_field(model, "aliases")), state=state))
    return described


async def _load(client: Client, name: str) -> None:
    await wait_for_load(client, f"/upstream/{quote(name)}/health")


SERVER = ServerKind(
    name="llama-swap",
    owners=(_OWNER,),
    describe_models=_describe_models,
    load=_load,
    takes_unlisted=True,
    is_proxy=True,
)
