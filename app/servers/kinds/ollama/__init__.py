"""Ollama. A run uses its own API, since its OpenAI routes ignore most settings and put a raw prompt in the template."""

from draftscope.app.servers.kind import ServerKind
from draftscope.app.servers.kinds.ollama.lines import read_totals
from draftscope.app.servers.kinds.ollama.log import read_log
from draftscope.app.servers.kinds.ollama.models import describe_models, detect, load
from draftscope.app.servers.kinds.ollama.requests import native_request
from draftscope.app.servers.kinds.ollama.switch import switch

SERVER = ServerKind(
    name="Ollama",
    detect=detect,
    describe_models=describe_models,
    load=load,
    native_request=native_request,
    switch=switch,
    read_totals=read_totals,
    read_log=read_log,
    log_example="speculative decode stats",
)
