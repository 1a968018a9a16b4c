"""A run's settings as the requests that servers take."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from draftscope.app.servers.chunks import Piece
from draftscope.app.servers.client import SGLANG, VLLM, Client
from draftscope.app.servers.usage import usage_options
from draftscope.app.settings.schema import Settings
from draftscope.app.trace.ids import OWN_IDS

Body = dict[str, Any]


class _Template(Struct):
    prompt: str


class _Token(Struct):
    id: Annotated[int, Meta(ge=0, lt=OWN_IDS)]
    piece: str | list[Annotated[int, Meta(ge=0, le=255)]]


class _Tokens(Struct):
    tokens: list[_Token]


def _thinking(settings: Settings) -> Body:
    switched = settings.thinking != "default" and not settings.raw
    return {"chat_template_kwargs": {"enable_thinking": settings.thinking == "on"}} if switched else {}


def _sampling(settings: Settings) -> Body:
    return {"temperature": settings.temperature, "top_p": settings.top_p, "seed": settings.seed}


def _further_sampling(settings: Settings) -> Body:
    """Not in OpenAI's API. They are sent even when off, because servers have defaults of their own."""
    penalty = settings.repetition_penalty
    return {"top_k": settings.top_k, "min_p": settings.min_p, "repeat_penalty": penalty, "repetition_penalty": penalty}


async def llama_prompt(client: Client, settings: Settings) -> list[Piece]:
    """The prompt's tokens, if this build tells them."""
    text = settings.prompt
    model = {"model": settings.target}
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


def llama_request(settings: Settings, prompt: list[Piece]) -> Body:
    """llama-server's own endpoint gives ids, and no chat parser holds tokens back."""
    body = {"model": settings.target, "prompt": [piece.id for piece in prompt], "n_predict": settings.max_new_tokens}
    details = {"stream": True, "timings_per_token": True, "return_tokens": True}
    return body | details | _sampling(settings) | _further_sampling(settings)


def openai_requests(settings: Settings, engine: str) -> list[tuple[str, Body]]:
    """From the one that asks for the most to the one that any server takes."""
    path = "/v1/completions" if settings.raw else "/v1/chat/completions"
    body: Body = {"prompt": settings.prompt} if settings.raw else {"messages": settings.messages()}
    body |= {"model": settings.target or "default", "stream": True, "max_tokens": settings.max_new_tokens}
    body |= _sampling(settings) | _thinking(settings)
    further = _further_sampling(settings)
    off = _further_sampling(Settings())
    least = body | {name: value for name, value in further.items() if value != off[name]}
    usage = {"stream_options": usage_options(engine)}
    most = body | further | usage | {"timings_per_token": True, "return_token_ids": True}
    fullest = [most]
    if engine == VLLM:
        fullest = [most | {"logprobs": 0 if settings.raw else True}, most]
    elif engine == SGLANG:  # it refuses ids in a stream, and its top-k is off at -1
        fullest = [body | further | usage | {"top_k": settings.top_k or -1}]
    return [(path, each) for each in (*fullest, least | usage, least)]
