"""What the back end `draftscope` can do with a GGUF file."""

from typing import NoReturn

from draftscope.app.decoding.model import Model, ModelSpec
from draftscope.app.drafters.mtp import MTP
from draftscope.app.errors import BadInputError
from draftscope.app.models.backend import Backend, HeadLoader, HeadSpec
from draftscope.app.models.gguf.format import GGUF
from draftscope.app.models.gguf.header import UnsupportedError
from draftscope.app.models.gguf.names import fetch
from draftscope.app.models.gguf.opening import GgufModel, open_header, open_model
from draftscope.app.models.gguf.screening import check_mtp_head, check_size, no_mtp_layers
from draftscope.app.models.pytorch.first_steps import first_steps
from draftscope.app.models.pytorch.gguf.architecture import read_architecture
from draftscope.app.progress import Monitor


def _reason_against(model: GgufModel) -> str | None:
    from draftscope.app.models.gguf.tokenizer.vocabulary import unsupported_reason

    try:
        read_architecture(model)
    except UnsupportedError as error:
        return str(error)
    return unsupported_reason(model.files.header)


def _screen(name: str, monitor: Monitor) -> str | None:
    model = open_header(name, monitor)
    return _reason_against(model) if model else None


def _refuse(name: str, reason: str | None) -> None:
    if reason:
        raise BadInputError(f"{name} needs the back end llama.cpp, because {reason}.")


def _check(name: str, drafts: bool, download_bytes: int, monitor: Monitor) -> None:
    _refuse(name, _screen(name, monitor))
    check_size(name, download_bytes)


def _load(spec: ModelSpec, monitor: Monitor) -> Model:
    from draftscope.app.models.pytorch.gguf.loading import load_model

    model = open_model(spec.name, fetch(spec.name, monitor))
    _refuse(spec.name, _reason_against(model))
    return load_model(spec, model, monitor)


def _refuse_mtp_head(spec: HeadSpec, target: str, monitor: Monitor) -> NoReturn:
    """A file that has MTP layers never comes to this back end."""
    check_mtp_head(spec, target, monitor)
    raise no_mtp_layers(target)


def _load_mtp_head(spec: HeadSpec, target: Model, monitor: Monitor) -> NoReturn:
    _refuse_mtp_head(spec, target.name, monitor)


FOR_GGUF = Backend(
    name="draftscope",
    formats=(GGUF,),
    load=_load,
    check=_check,
    screen=_screen,
    cpu_only=True,
    first_steps=first_steps,
    heads={MTP: HeadLoader(_load_mtp_head, _refuse_mtp_head)},
)
