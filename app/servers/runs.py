"""A run that the user's own engine decodes."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import aclosing, closing
from dataclasses import replace as changed
from typing import Annotated, Any

from msgspec import Meta, Struct
from msgspec.structs import replace

from app.drafters.registry import check_options
from app.engine.request import Request
from app.errors import BadInputError
from app.progress import Monitor, Progress
from app.servers.address import Address, parse_address
from app.servers.background import produced_by
from app.servers.chunks import OWN_IDS, Piece
from app.servers.client import LLAMA_SERVER, VLLM, Client, new_session
from app.servers.faults import RefusedError, ServerError, in_words, junk
from app.servers.recorder import SERVER_DRAFTER, ReplyRecorder, Subject
from app.settings.schema import Settings, check_prompt
from app.trace.events import Event

_Body = dict[str, Any]
_Put = Callable[[Event | Progress], None]
_USAGE: _Body = {"stream_options": {"include_usage": True}}


class _Template(Struct):
    prompt: str


class _Token(Struct):
    id: Annotated[int, Meta(ge=0, lt=OWN_IDS)]
    piece: str | list[Annotated[int, Meta(ge=0, le=255)]]


class _Tokens(Struct):
    tokens: list[_Token]


def server_run(request: Request, monitor: Monitor, api_key: str = "") -> Iterator[Event]:
    """As `Engine.run`: once the header is out, the stream always reaches an End, even if it then raises.

    A request can't switch a server's speculation off, so there is never a baseline.
    """
    settings = request.settings
    address = parse_address(settings.server, api_key)
    check_options(settings.without_guesses() if settings.drafter == SERVER_DRAFTER else settings)
    check_prompt(settings)
    if request.branch:
        raise BadInputError("A server can't be given a guess to check. Load the model here to try your own.")
    monitor.report(f"Connecting to {address.public}")
    with closing(produced_by(lambda put: _run(address, request, put), monitor)) as items:
        for item in items:
            if isinstance(item, Progress):
                monitor.listener(item)
            else:
                yield item


async def _run(address: Address, request: Request, put: _Put) -> None:
    settings = request.settings
    async with new_session() as session:
        client = Client(address, session)
        identity = await client.identify(settings.target)
        settings = replace(settings, server=address.public, target=identity.model)
        subject = Subject(settings, identity, title=request.title, chat=request.chat)
        if identity.engine == LLAMA_SERVER and (prompt := await _llama_prompt(client, settings)):
            subject, attempts = changed(subject, prompt=prompt), [_llama_request(settings, prompt)]
        else:
            attempts = _openai_requests(settings, identity.engine)
        put(Progress("Waiting for the server to read the prompt"))
        for attempt in attempts:
            try:
                await _record(client, *attempt, subject, put)
                return
            except RefusedError:  # a strict server refuses the fields that it doesn't know
                if attempt is attempts[-1]:
                    raise


async def _record(client: Client, path: str, body: _Body, subject: Subject, put: _Put) -> None:
    recorder, events = ReplyRecorder(subject), list[Event]()
    try:
        async with aclosing(client.chunks(path, body)) as chunks:
            async for chunk in chunks:
                for event in recorder.feed(chunk):
                    put(event)
                if recorder.started:
                    share = (recorder.tokens or recorder.received) / subject.settings.max_new_tokens
                    put(Progress("Decoding", min(1.0, share)))
        if not (recorder.started or recorder.stop):
            raise junk("no reply")
        events = recorder.finish()
    except asyncio.CancelledError:
        events = recorder.finish("cancelled") if recorder.started else []
        raise
    except Exception as error:
        message = in_words(client.address, error)
        events = recorder.finish("error", message) if recorder.started else []
        raise (type(error) if isinstance(error, ServerError) else ServerError)(message) from None
    finally:
        for event in events:
            put(event)


def _thinking(settings: Settings) -> _Body:
    switched = settings.thinking != "default" and not settings.raw
    return {"chat_template_kwargs": {"enable_thinking": settings.thinking == "on"}} if switched else {}


def _sampling(settings: Settings) -> _Body:
    return {"temperature": settings.temperature, "top_p": settings.top_p, "seed": settings.seed}


def _further_sampling(settings: Settings) -> _Body:
    """Not in OpenAI's API. They are sent even when off, because servers have defaults of their own."""
    penalty = settings.repetition_penalty
    return {"top_k": settings.top_k, "min_p": settings.min_p, "repeat_penalty": penalty, "repetition_penalty": penalty}


async def _llama_prompt(client: Client, settings: Settings) -> list[Piece]:
    """The prompt's tokens, if this build tells them."""
    text, model = settings.prompt, {"model": settings.target}
    if not settings.raw:
        body = model | {"messages": settings.messages()} | _thinking(settings)
        if not (template := await client.ask("/apply-template", _Template, body)):
            return []
        text = template.prompt
    told = await client.ask("/tokenize", _Tokens, model | {"content": text, "add_special": True, "with_pieces": True})
    return [
        Piece(token.piece.encode() if isinstance(token.piece, str) else bytes(token.piece), token.id)
        for token in (told.tokens if told else ())
    ]


def _llama_request(settings: Settings, prompt: list[Piece]) -> tuple[str, _Body]:
    """llama-server's own endpoint gives ids, and no chat parser holds tokens back."""
    body = {"model": settings.target, "prompt": [piece.id for piece in prompt], "n_predict": settings.max_new_tokens}
    details = {"stream": True, "timings_per_token": True, "return_tokens": True}
    return "/completion", body | details | _sampling(settings) | _further_sampling(settings)


def _openai_requests(settings: Settings, engine: str) -> list[tuple[str, _Body]]:
    """From the one that asks for the most to the one that any server takes."""
    path = "/v1/completions" if settings.raw else "/v1/chat/completions"
    body: _Body = {"prompt": settings.prompt} if settings.raw else {"messages": settings.messages()}
    body |= {"model": settings.target or "default", "stream": True, "max_tokens": settings.max_new_tokens}
    body |= _sampling(settings) | _thinking(settings)
    further = _further_sampling(settings)
    off = _further_sampling(Settings())
    least = body | {name: value for name, value in further.items() if value != off[name]}
    most = body | further | _USAGE | {"timings_per_token": True, "return_token_ids": True}
    with_texts = [most | {"logprobs": 0 if settings.raw else True}] if engine == VLLM else []
    return [(path, each) for each in (*with_texts, most, least)]
