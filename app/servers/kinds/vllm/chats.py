"""A chat as vLLM takes it, and what its template makes of one."""

from contextlib import suppress
from functools import partial

from msgspec import Struct

from draftscope.app.servers.chunks import Body, Count
from draftscope.app.servers.client import Client
from draftscope.app.servers.faults import ServerError
from draftscope.app.servers.patience import fetch_patiently
from draftscope.app.servers.server_template import rendered_by_server
from draftscope.app.settings.schema import Settings
from draftscope.app.templates.template import Rendered


class _Tokens(Struct):
    tokens: list[Count]


class _Text(Struct):
    prompt: str


def with_reasoning(body: Body) -> Body:
    """The request with earlier reasoning under both its names, since newer versions read only the shorter."""
    messages = [
        message | {"reasoning": message["reasoning_content"]} if "reasoning_content" in message else message
        for message in body.get("messages", ())
    ]
    return body | {"messages": messages} if messages else body


async def _prompt(client: Client, chat: Body) -> str:
    told = await fetch_patiently(client, "/tokenize", _Tokens, with_reasoning(chat))
    return (await fetch_patiently(client, "/detokenize", _Text, {"model": chat["model"], "tokens": told.tokens})).prompt


async def rendered(client: Client, settings: Settings) -> Rendered | None:
    with suppress(ServerError):  # its chat route takes more than /tokenize does, and refuses in its own words
        return await rendered_by_server(partial(_prompt, client), settings)
    return None
