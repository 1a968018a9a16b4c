"""This back end's entry in the registry."""

from contextlib import suppress
from typing import NoReturn

from draftscope.app.decoding.model import Model, ModelSpec
from draftscope.app.errors import BadInputError
from draftscope.app.models.backend import Backend
from draftscope.app.models.gguf import finding, names
from draftscope.app.models.gguf.header import read_header
from draftscope.app.models.hub.layout import LEARNED_NOUNS
from draftscope.app.models.llamacpp import install
from draftscope.app.progress import Monitor


def _load(spec: ModelSpec, monitor: Monitor) -> Model:
    from draftscope.app.models.llamacpp.loading import load_model

    return load_model(spec, monitor)


def _load_mtp_head(folder: str, target: Model, int8: bool) -> object:
    from draftscope.app.models.llamacpp.loading import LlamaModel
    from draftscope.app.models.llamacpp.mtp import FileHead

    assert isinstance(target, LlamaModel)
    _check_mtp_head(folder, target.name, Monitor())
    return FileHead(target)


def _check(name: str, drafts: bool, download_bytes: int, monitor: Monitor) -> None:
    """A file's header comes only with its weights, but one that needs no download may be missing or damaged."""
    if path := names.local_path(name):
        read_header(path)


def _check_mtp_head(folder: str, target: str, monitor: Monitor) -> None:
    if folder:
        raise BadInputError(
            f"A trained MTP head needs its safetensors target, and {target} is a GGUF file. "
            "Leave the head empty to use the MTP layers in the file."
        )


def _load_learned(kind: str, name: str, target: Model, int8: bool, monitor: Monitor) -> NoReturn:
    _gives_no_inner_layers(kind, name, target.name, monitor)


def _gives_no_inner_layers(kind: str, name: str, target: str, monitor: Monitor) -> NoReturn:
    raise BadInputError(
        f"{target} can't give {LEARNED_NOUNS[kind]} its inner layers here. Choose the target's safetensors "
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
    load_learned=_load_learned,
    find_local=finding.stored_models,
    is_local=_is_local,
    download_size=names.download_size,
    check=_check,
    check_mtp_head=_check_mtp_head,
    check_learned=_gives_no_inner_layers,
    report=_report,
)
