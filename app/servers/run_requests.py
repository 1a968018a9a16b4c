"""A run's settings as OpenAI-compatible requests, each with a note on what it may not bring about."""

from collections.abc import Iterable, Sequence

from draftscope.app.servers.chunks import Body
from draftscope.app.servers.kind import ServerKind, ServerRequest
from draftscope.app.settings.effects import labels_of
from draftscope.app.settings.messages import Conversation
from draftscope.app.settings.schema import DECLARED, Settings
from draftscope.app.templates.template import Rendered

_TEMPLATE_FIELD = "chat_template_kwargs"
# The settings that OpenAI's API lacks, and what servers call them.
_FURTHER_SAMPLING = {
    "top_k": ("top_k",),
    "min_p": ("min_p",),
    "repetition_penalty": ("repeat_penalty", "repetition_penalty"),
}


def chat_fields(model: str, conversation: Conversation, thinking: bool | None) -> Body:
    switch = {} if thinking is None else {_TEMPLATE_FIELD: {"enable_thinking": thinking}}
    return {"model": model or "default"} | conversation.without_developer().as_openai() | switch


def sampling_fields(settings: Settings) -> Body:
    """All of the sampling, even what is off, because servers have defaults of their own."""
    penalties = {"presence_penalty": 0.0, "frequency_penalty": 0.0}
    return _openai_sampling(settings) | _further_sampling(settings, _FURTHER_SAMPLING) | penalties


def _openai_sampling(settings: Settings) -> Body:
    return {"temperature": settings.temperature, "top_p": settings.top_p, "seed": settings.seed}


def _further_sampling(settings: Settings, names: Iterable[str]) -> Body:
    return {key: getattr(settings, name) for name in names for key in _FURTHER_SAMPLING[name]}


def _changed(settings: Settings) -> list[str]:
    """The settings beyond OpenAI's API that the user has changed, and that bear on this run."""
    names = (name for name in (*_FURTHER_SAMPLING, "thinking") if DECLARED[name].applies(settings))
    return [name for name in names if getattr(settings, name) != DECLARED[name].default]


def _bodies(path: str, settings: Settings, kind: ServerKind, probes: Body) -> list[Body]:
    chat = chat_fields(settings.target, settings.conversation, settings.thinking_switch)
    asked: Body = {"model": chat["model"], "prompt": settings.raw_prompt} if settings.raw else chat
    asked |= {"stream": True, "max_tokens": settings.max_new_tokens} | _openai_sampling(settings)
    standard = {name: value for name, value in asked.items() if name != _TEMPLATE_FIELD}
    asked |= _further_sampling(settings, (name for name in _changed(settings) if name in _FURTHER_SAMPLING))
    usage = {"stream_options": dict.fromkeys(kind.usage.names, True)}
    most = asked | usage | sampling_fields(settings) | (probes if kind.takes_probes else {})
    most |= {field.name: field.value for field in kind.round_fields(path, most)}
    fullest = kind.run_bodies(most)
    # A setting counts for more than the usage does, so the usage is given up first.
    bodies = [fullest[0] | kind.own_sampling(settings), *fullest, asked | usage, asked, standard | usage, standard]
    return [body for place, body in enumerate(bodies) if body not in bodies[:place]]


def _setting_notes(body: Body, settings: Settings, honoured: Sequence[str]) -> tuple[str, ...]:
    keys = {name: keys[0] for name, keys in _FURTHER_SAMPLING.items()} | {"thinking": _TEMPLATE_FIELD}
    changed = _changed(settings)
    dropped = [name for name in changed if keys[name] not in body]
    doubtful = [name for name in changed if keys[name] in body and name not in honoured]
    # One that is off has to be sent too, to override the server's own.
    unsent = [name for name in _FURTHER_SAMPLING if keys[name] not in body and DECLARED[name].applies(settings)]
    left = [name for name in unsent if name not in changed]
    notes = []
    if dropped:
        notes.append(f"The server refused a request with {labels_of(dropped)}, so the run went without.")
    if doubtful:
        notes.append(f"This server isn't known to honour {labels_of(doubtful)}, which it may have ignored.")
    if left:
        notes.append(f"The server refused a fuller request, so any default of its own for {labels_of(left)} applied.")
    return tuple(notes)


def openai_requests(
    settings: Settings, kind: ServerKind, probes: Body, rendered: Rendered | None = None
) -> list[ServerRequest]:
    """The requests to try, from the one that asks for the most to the one that any server takes.

    `rendered` is what the server's template makes of the chat, if the server tells.
    """
    path = "/v1/completions" if settings.raw else "/v1/chat/completions"
    honoured = (*kind.honours, "thinking") if rendered else kind.honours
    notes = (*kind.caveats(settings), *(rendered.notes if rendered else ()))
    requests = []
    for body in _bodies(path, settings, kind, probes):
        as_rendered = settings.thinking_switch is None or _TEMPLATE_FIELD in body
        thinking = rendered.thinking if rendered and as_rendered else None
        requests.append(
            ServerRequest(path, body, notes=(*notes, *_setting_notes(body, settings, honoured)), thinking=thinking)
        )
    return requests
