"""Ollama's `draft_num_predict`. It starts a GGUF model's llama-server with that, so a change reloads the model."""

import re

from draftscope.app.analysis.labels import one_line
from draftscope.app.servers.chunks import Body
from draftscope.app.servers.client import Client
from draftscope.app.servers.kinds.ollama.models import RUNS_LLAMA_SERVER, Details, details_of, loaded, version_of
from draftscope.app.servers.patience import wait_for_load
from draftscope.app.servers.switch import COMPARE_BY_LABEL, NoRaceError, Switch

_OFF = {"draft_num_predict": 0}
_GUESSES = re.compile(r"^draft_num_predict +(-?\d{1,9})", re.MULTILINE)
_DRAFT = re.compile(r"^DRAFT ", re.MULTILINE)


def _has_mtp_layers(details: Details) -> bool:
    layers = (details.model_info or {}).get(f"{details.architecture}.nextn_predict_layers")
    return bool(layers) or any(tensor.name.startswith("mtp.") for tensor in details.tensors or ())


def _why_not(details: Details, name: str) -> str:
    """Why the model has no speculation to switch. A drafter guesses by default, and MTP layers only if told to."""
    if details.details.format == "safetensors":
        return f"Ollama runs {name} on MLX, where a request can't switch speculation off. {COMPARE_BY_LABEL}"
    guesses = _GUESSES.search(details.parameters)
    has_drafter = bool(_DRAFT.search(details.modelfile))
    if not (has_drafter or _has_mtp_layers(details)):
        return f"Ollama shows neither a drafter nor MTP layers for {name}, so there is no speculation to race."
    if int(guesses[1]) > 0 if guesses else has_drafter:
        return ""
    return f"{name} has no speculation to race until its Modelfile sets draft_num_predict above 0."


async def switch(client: Client, model: str) -> Switch:
    version = await version_of(client)
    if version and version < RUNS_LLAMA_SERVER:
        raise NoRaceError("Before 0.30, a request can't switch speculation in Ollama, so there is no race.")
    if reason := _why_not(await details_of(client, model) or Details(), one_line(model)):
        raise NoRaceError(reason)
    as_found: Body = {"model": model, "stream": False, "options": {}}

    async def load_off() -> None:
        if running := (await loaded(client) or {}).get(model):  # a reload would forget both
            as_found["options"] = {"num_ctx": running.context_length} if running.context_length else {}
            as_found["keep_alive"] = running.keep_alive
        await wait_for_load(client, "/api/generate", off(as_found))

    async def load_on() -> None:
        await wait_for_load(client, "/api/generate", as_found)

    return Switch(off, load_off, load_on)


def off(body: Body) -> Body:
    return body | {"options": body["options"] | _OFF}
