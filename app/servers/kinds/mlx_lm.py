"""mlx-lm's server, which holds one model, and loads any other that a request names in its place."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from msgspec import Struct

from draftscope.app.servers.chunks import Body
from draftscope.app.servers.client import Client
from draftscope.app.servers.faults import RefusedError
from draftscope.app.servers.inference.reader import chunk_reader
from draftscope.app.servers.kind import ServerKind
from draftscope.app.servers.listing import ListedModel
from draftscope.app.servers.llama_fields import penalty_window
from draftscope.app.servers.patience import answer_once_loaded
from draftscope.app.servers.switch import NoRaceError, Switch
from draftscope.app.settings.schema import Settings

# The model that it was started with. Its list doesn't say which that is, and another spelling of it would reload it.
_STARTED_WITH = "default_model"
_GUESSES = "num_draft_tokens"
# Not 0 guesses: that keeps the speculative loop, which is slower than the plain one, and spoils the draft's cache.
_OFF = {"draft_model": None}
_PREFILL_PROGRESS = b": keepalive"  # only its plain loop reports any
_NO_PATH = "os.PathLike object, not NoneType"


class _Health(Struct):
    status: str


async def _detect(client: Client, models: Sequence[ListedModel]) -> bool:
    """It names no owner, and refuses a wrong number of guesses before it looks for a model or a prompt."""
    if any(model.owner for model in models) or await client.ask("/health", _Health) is None:
        return False
    try:
        await client.read("/v1/completions", {_GUESSES: -1, "max_tokens": 1}, client.asking_seconds)
    except RefusedError as error:
        return f"{_GUESSES} must be" in str(error)
    return False


async def _describe_models(client: Client, models: Sequence[ListedModel]) -> list[ListedModel]:
    return [ListedModel(_STARTED_WITH, state="loaded"), *(replace(model, state="unloaded") for model in models)]


async def _first_token(client: Client, model: str, fields: Body) -> bytes:
    """Only a request for a token makes it load a model."""
    body = {"model": model, "prompt": "Hello", "max_tokens": 1, "stream": True} | fields
    return await answer_once_loaded(client, "/v1/completions", body)


async def _load(client: Client, model: str) -> None:
    await _first_token(client, model, {})


async def _switch(client: Client, model: str) -> Switch:
    answer = await _first_token(client, model, {})
    if not answer:
        raise NoRaceError("mlx-lm refused the request that shows whether it speculates, so there is no race.")
    if _PREFILL_PROGRESS in answer:
        raise NoRaceError("mlx-lm was started without --draft-model, so there is no speculation to race.")

    async def load_off() -> None:
        if _PREFILL_PROGRESS not in await _first_token(client, model, _OFF):
            raise NoRaceError("mlx-lm gave no sign of dropping its draft model, so there is no speed-up.")

    return Switch(lambda body: body | _OFF, load_off, partial(_load, client, model))


def _explain_refusal(message: str) -> str:
    return "mlx-lm was started without --model, so a run has to name one." if _NO_PATH in message else ""


def _own_sampling(settings: Settings) -> Body:
    if settings.repetition_penalty == 1:
        return {"repetition_penalty": 0.0}  # its own word for none; 1 would still cost a step for each token
    return {"repetition_context_size": penalty_window(settings)}


def _caveats(settings: Settings) -> list[str]:
    notes = []
    if settings.repetition_penalty != 1:
        notes.append(
            "mlx-lm's repeat penalty leaves out the prompt if it has a draft model, and else what it had cached."
        )
    if not settings.greedy:
        notes.append("If mlx-lm has a draft model, a seed may give another text once it has cached the prompt.")
    if not settings.greedy and (settings.top_p < 1 or settings.min_p > 0):
        notes.append("mlx-lm applies top-p and min-p before top-k and the temperature, and our decoder after them.")
    return notes


SERVER = ServerKind(
    name="mlx-lm",
    detect=_detect,
    describe_models=_describe_models,
    load=_load,
    explain_refusal=_explain_refusal,
    own_sampling=_own_sampling,
    honours=("top_k", "min_p", "repetition_penalty"),
    caveats=_caveats,
    switch=_switch,
    new_reader=partial(chunk_reader, starts_with_a_round=True),
)
