"""What is asked of llama-server's own endpoints, beside the OpenAI-compatible ones."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from typing import Annotated

from msgspec import Meta, Struct

from draftscope.app.servers.chunks import Body, Chunk, Piece
from draftscope.app.servers.client import Client
from draftscope.app.servers.kind import ServerRequest
from draftscope.app.servers.llama_fields import completion_fields
from draftscope.app.servers.patience import ask_patiently, fetch_patiently
from draftscope.app.servers.relay_request import values_in
from draftscope.app.servers.run_requests import sampling_fields
from draftscope.app.servers.server_template import rendered_by_server
from draftscope.app.settings.schema import SAMPLING_FIELDS, Settings
from draftscope.app.templates.template import Rendered
from draftscope.app.trace.ids import OWN_IDS


class _Template(Struct):
    prompt: str


class _Token(Struct):
    id: Annotated[int, Meta(ge=0, lt=OWN_IDS)]
    piece: str | list[Annotated[int, Meta(ge=0, le=255)]]


class _Tokens(Struct):
    tokens: list[_Token]


class _Text(Struct):
    content: str


class _Used(Struct):
    grammar: str = ""


class _Ending(Struct):
    generation_settings: _Used | None = None


class _Generation(Struct):
    params: Body


class _Props(Struct):
    default_generation_settings: _Generation


async def _apply_template(client: Client, chat: Body) -> str:
    return (await fetch_patiently(client, "/apply-template", _Template, chat)).prompt


async def _tokens(client: Client, model: str, text: str) -> list[Piece]:
    """The text's tokens, if this build tells them."""
    body = {"model": model, "content": text, "add_special": True, "with_pieces": True}
    told = await ask_patiently(client, "/tokenize", _Tokens, body)
    return [
        Piece(token.piece.encode() if isinstance(token.piece, str) else bytes(token.piece), token.id)
        for token in (told.tokens if told else ())
    ]


async def _with_special_texts(client: Client, path: str, body: Body) -> AsyncGenerator[Chunk, None]:
    """The reply's chunks. A special token comes as its id alone, and its text may mark where reasoning ends."""
    texts: dict[tuple[int, ...], bytes] = {}
    async with aclosing(client.chunks(path, body)) as chunks:
        async for chunk in chunks:
            if chunk.text or len(chunk.ids) != 1:
                yield chunk
                continue
            if chunk.ids not in texts:
                told = await client.ask("/detokenize", _Text, {"model": body["model"], "tokens": chunk.ids})
                texts[chunk.ids] = told.content.encode() if told else b""
            yield replace(chunk, pieces=(texts[chunk.ids],))


async def _grammar_note(client: Client, last: Chunk) -> str:
    """A request can only replace the server's grammar with another, and any grammar costs time."""
    used = last.read(_Ending).generation_settings
    return "The server was started with a grammar, which the reply had to follow." if used and used.grammar else ""


async def completion_request(client: Client, settings: Settings) -> ServerRequest | None:
    """A request to /completion, which gives ids, and where no chat parser holds tokens back."""
    rendered: Rendered | None = Rendered(settings.raw_prompt)
    if not settings.raw:
        rendered = await rendered_by_server(partial(_apply_template, client), settings)
    if not (rendered and (prompt := await _tokens(client, settings.target, rendered.text))):
        return None
    body = {"model": settings.target, "prompt": [piece.id for piece in prompt], "n_predict": settings.max_new_tokens}
    body |= {"stream": True, "timings_per_token": True, "return_tokens": True}
    body |= sampling_fields(settings) | completion_fields(settings, len(prompt))
    return ServerRequest(
        "/completion",
        body,
        prompt,
        notes=rendered.notes,
        thinking=rendered.thinking,
        chunks=_with_special_texts,
        closing_note=_grammar_note,
    )


async def default_sampling(client: Client) -> Body:
    """The sampling of a request that gives none. It is rounded, since the server holds 32-bit floats.

    A router tells none. Asking it about one of its models would make it load that one.
    """
    props = await client.ask("/props", _Props)
    values = values_in(props.default_generation_settings.params) if props else {}
    return {name: round(value, 4) for name, value in values.items() if name in SAMPLING_FIELDS}
