"""This back end's entry in the registry."""

from contextlib import suppress
from typing import NoReturn

from app.errors import BadInputError
from app.models.backend import Backend
from app.models.hub.layout import LEARNED_NOUNS
from app.models.llamacpp import finding, install, names
from app.models.model import Model, ModelSpec
from app.progress import Monitor


def _load(spec: ModelSpec, monitor: Monitor) -> Model:
    from app.models.llamacpp.loading import load_model

    return load_model(spec, monitor)


def _load_mtp_head(folder: str, target: Model, int8: bool) -> object:
    from app.models.llamacpp.loading import LlamaModel
    from app.models.llamacpp.mtp import FileHead

    assert isinstance(target, LlamaModel)
    return FileHead(folder, target)


def _gives_no_inner_layers(kind: str, name: str, target: Model, int8: bool, monitor: Monitor) -> NoReturn:
    raise BadInputError(
        f"{target.name} can't give {LEARNED_NOUNS[kind]} its inner layers here. Choose the target's safetensors "
        "release, or run the pair in llama-server and give that as the server."
    )


def _is_local(name: str) -> bool:
    with suppress(BadInputError):
        return names.local_path(name) is not None
    return True  # loading will say what is wrong with it, and download nothing


def _report(monitor: Monitor) -> dict[str, str]:
    from importlib import metadata

    installed = install.problem() is None
    return {"llama-cpp-python": metadata.version(install.PACKAGE) if installed else "not installed (for GGUF files)"}


BACKEND = Backend(
    name="llama.cpp",
    opens=names.opens,
    load=_load,
    load_mtp_head=_load_mtp_head,
    load_learned=_gives_no_inner_layers,
    find_local=finding.stored_models,
    is_local=_is_local,
    download_size=names.download_size,
    report=_report,
)
