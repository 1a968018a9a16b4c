"""What is asked of llama-server's own endpoints, beside the OpenAI-compatible ones."""

from typing import Annotated

from msgspec import Meta, Struct

from draftscope.app.servers.chunks import Body, Piece
from draftscope.app.servers.client import Client
from draftscope.app.servers.kind import ServerRequest
from draftscope.app.servers.relay_request import values_in
from draftscope.app.servers.run_requests import sampling_fields, thinking_fields
from draftscope.app.settings.schema import SAMPLING_FIELDS, Settings
from draftscope.app.trace.ids import OWN_IDS


class _Template(Struct):
    prompt: str


class _Token(Struct):
    id: Annotated[int, Meta(ge=0, lt=OWN_IDS)]
    piece: str | list[Annotated[int, Meta(ge=0, le=255)]]


class _Tokens(Struct):
    tokens: list[_Token]


class _Generation(Struct):
    params: Body


class _Props(Struct):
    default_generation_settings: _Generation


async def _prompt_tokens(client: Client, settings: Settings) -> list[Piece]:
    """The prompt's tokens, if this build tells them."""
    text = settings.prompt
    model = {"model": settings.target}
    if not settings.raw:
        body = model | settings.conversation.as_openai() | thinking_fields(settings)
        if not (template := await client.ask("/apply-template", _Template, body)):
            return []
        text = template.prompt
    told = await client.ask("/tokenize", _Tokens, model | {"content": text, "add_special": True, "with_pieces": True})
    return [
        Piece(token.piece.encode() if isinstance(token.piece, str) else bytes(token.piece), token.id)
        for token in (told.tokens if told else ())
    ]


def _completion_body(settings: Settings, prompt: list[Piece]) -> Body:
    body = {"model": settings.target, "prompt": [piece.id for piece in prompt], "n_predict": settings.max_new_tokens}
    details = {"stream": True, "timings_per_token": True, "return_tokens": True}
    return body | details | sampling_fields(settings)


async def completion_request(client: Client, settings: Settings) -> ServerRequest | None:
    """A request to /completion, which gives ids, and where no chat parser holds tokens back."""
    prompt = await _prompt_tokens(client, settings)
    return ServerRequest("/completion", _completion_body(settings, prompt), prompt) if prompt else None


async def default_sampling(client: Client) -> Body:
    """The sampling of a request that gives none. It is rounded, since the server holds 32-bit floats."""
    props = await client.ask("/props", _Props)
    values = values_in(props.default_generation_settings.params) if props else {}
    return {name: round(value, 4) for name, value in values.items() if name in SAMPLING_FIELDS}
