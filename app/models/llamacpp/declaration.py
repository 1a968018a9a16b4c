"""This back end's entry in the registry."""

from contextlib import suppress

from app.errors import BadInputError
from app.models.backend import Backend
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
    find_local=finding.stored_models,
    is_local=_is_local,
    download_size=names.download_size,
    report=_report,
)
