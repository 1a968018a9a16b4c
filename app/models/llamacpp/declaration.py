"""The back end that runs GGUF files in llama.cpp."""

from draftscope.app.decoding.model import Model, ModelSpec
from draftscope.app.drafters.kind import Weights
from draftscope.app.drafters.mtp import MTP
from draftscope.app.models.backend import Backend, HeadLoader, HeadSpec, Report
from draftscope.app.models.gguf.format import GGUF
from draftscope.app.models.gguf.opening import open_header
from draftscope.app.models.gguf.screening import check_mtp_head
from draftscope.app.models.llamacpp import install
from draftscope.app.progress import Monitor


def _load(spec: ModelSpec, monitor: Monitor) -> Model:
    from draftscope.app.models.llamacpp.loading import load_model

    return load_model(spec, monitor)


def _check(name: str, drafts: bool, download_bytes: int, monitor: Monitor) -> None:
    """Refuses a model that its headers rule out."""
    open_header(name, monitor)


def _load_mtp_head(spec: HeadSpec, target: Model, monitor: Monitor) -> Weights:
    from draftscope.app.models.llamacpp.loading import LlamaModel
    from draftscope.app.models.llamacpp.mtp import FileHead

    assert isinstance(target, LlamaModel)
    check_mtp_head(spec, target.name, monitor)
    return FileHead(target)


def _report(monitor: Monitor) -> Report:
    from importlib import metadata

    if install.problem():
        return {
            install.PACKAGE: f"{install.VERSION} is not installed, so `auto` runs GGUF files on Draftscope's kernels"
        }
    return {install.PACKAGE: f"{metadata.version(install.PACKAGE)}, so `auto` runs GGUF files on llama.cpp"}


BACKEND = Backend(
    name="llama.cpp",
    formats=(GGUF,),
    load=_load,
    check=_check,
    heads={MTP: HeadLoader(_load_mtp_head, check_mtp_head)},
    software=install,
    report=_report,
)
