"""A run's settings as OpenAI-compatible requests."""

from draftscope.app.servers.chunks import Body
from draftscope.app.servers.kind import ServerKind, ServerRequest
from draftscope.app.settings.schema import Settings


def thinking_fields(settings: Settings) -> Body:
    switched = settings.thinking != "default" and not settings.raw
    return {"chat_template_kwargs": {"enable_thinking": settings.thinking == "on"}} if switched else {}


def sampling_fields(settings: Settings) -> Body:
    """All of the sampling, even what is off, because servers have defaults of their own."""
    return _openai_sampling(settings) | _further_sampling(settings)


def _openai_sampling(settings: Settings) -> Body:
    return {"temperature": settings.temperature, "top_p": settings.top_p, "seed": settings.seed}


def _further_sampling(settings: Settings) -> Body:
    """The sampling that OpenAI's API lacks."""
    penalty = settings.repetition_penalty
    return {"top_k": settings.top_k, "min_p": settings.min_p, "repeat_penalty": penalty, "repetition_penalty": penalty}


def openai_requests(settings: Settings, kind: ServerKind, probes: Body) -> list[ServerRequest]:
    """The requests to try, from the one that asks for the most to the one that any server takes."""
    path = "/v1/completions" if settings.raw else "/v1/chat/completions"
    least: Body = {"prompt": settings.prompt} if settings.raw else settings.conversation.as_openai()
    least |= {"model": settings.target or "default", "stream": True, "max_tokens": settings.max_new_tokens}
    least |= _openai_sampling(settings) | thinking_fields(settings)
    off = _further_sampling(Settings())
    least |= {name: value for name, value in _further_sampling(settings).items() if value != off[name]}
    counted = least | {"stream_options": dict.fromkeys(kind.usage.names, True)}
    most = counted | sampling_fields(settings) | (probes if kind.takes_probes else {})
    most |= {field.name: field.value for field in kind.round_fields(path, most)}
    return [ServerRequest(path, body) for body in (*kind.run_bodies(most), counted, least)]
