"""The back end that runs GGUF files in llama.cpp."""

from draftscope.app.decoding.model import Model, ModelSpec
from draftscope.app.drafters.kind import Weights
from draftscope.app.drafters.mtp import MTP
from draftscope.app.errors import BadInputError
from draftscope.app.models.backend import Backend, HeadLoader, HeadSpec, Report
from draftscope.app.models.gguf import names
from draftscope.app.models.gguf.format import GGUF
from draftscope.app.models.gguf.opening import open_local
from draftscope.app.models.llamacpp import install
from draftscope.app.progress import Monitor


def _load(spec: ModelSpec, monitor: Monitor) -> Model:
    from draftscope.app.models.llamacpp.loading import load_model

    return load_model(spec, monitor)


def _check(name: str, drafts: bool, download_bytes: int, monitor: Monitor) -> None:
    """Refuses a local model that its headers rule out. A remote file's header comes only with its weights."""
    open_local(name)


def _load_mtp_head(spec: HeadSpec, target: Model, monitor: Monitor) -> Weights:
    from draftscope.app.models.llamacpp.loading import LlamaModel
    from draftscope.app.models.llamacpp.mtp import FileHead

    assert isinstance(target, LlamaModel)
    _check_mtp_head(spec, target.name, monitor)
    return FileHead(target)


def _check_mtp_head(spec: HeadSpec, target: str, monitor: Monitor) -> None:
    if spec.name:
        if names.opens(spec.name):
            open_local(spec.name)  # which says what runs a head's GGUF file
        raise BadInputError(
            f"A trained MTP head needs its safetensors target, and {target} is a GGUF file. "
            "Leave the head empty to use the MTP layers in the file."
        )


def _report(monitor: Monitor) -> Report:
    from importlib import metadata

    installed = install.problem() is None
    return {"llama-cpp-python": metadata.version(install.PACKAGE) if installed else "not installed (for GGUF files)"}


BACKEND = Backend(
    name="llama.cpp",
    formats=(GGUF,),
    load=_load,
    check=_check,
    heads={MTP: HeadLoader(_load_mtp_head, _check_mtp_head)},
    software=install,
    report=_report,
)
