"""The back ends that there are, and the formats that they run."""

from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from draftscope.app.analysis.labels import short_name
from draftscope.app.decoding.model import ModelSpec
from draftscope.app.errors import BadInputError
from draftscope.app.models.backend import Backend
from draftscope.app.models.format import Format, LocalModel
from draftscope.app.models.hub.format import SAFETENSORS
from draftscope.app.progress import Monitor
from draftscope.app.settings.declaration import AUTO

# Each of these modules of `app.models` declares a BACKEND.
# With `auto`, a model goes to the first that runs its format and is installed.
_MODULES = (
    "llamacpp.declaration",
    "pytorch.declaration",
)

BACKENDS: dict[str, Backend] = {
    backend.name: backend for backend in (import_module(f"draftscope.app.models.{each}").BACKEND for each in _MODULES)
}


class Choice(NamedTuple):
    backend: Backend
    note: str = ""  # why it isn't the one that was wanted


def _declarations() -> list[Backend]:
    return [each for backend in BACKENDS.values() for each in (backend, *backend.variants)]


def _formats() -> list[Format]:
    """The back ends' formats. Safetensors come last, since they open any name."""
    formats = dict.fromkeys(each for backend in _declarations() for each in backend.formats)
    return sorted(formats, key=lambda each: each is SAFETENSORS)


def format_of(name: str) -> Format:
    return next(each for each in _formats() if each.opens(name))


def backends_for(name: str) -> list[Backend]:
    """The back ends that run this model's format."""
    stored_as = format_of(name)
    return [backend for backend in _declarations() if stored_as in backend.formats]


def backend_of(spec: ModelSpec) -> Backend:
    return BACKENDS[spec.backend].for_model(spec.name)


def _wanted(name: str, choice: str, able: list[Backend]) -> Backend:
    if choice == AUTO:
        return next((backend for backend in able if backend.is_installed), able[0])
    for backend in able:
        if backend.name == choice:
            return backend
    raise BadInputError(
        f"The back end {choice} doesn't run {format_of(name).label} models such as {name}. "
        f"Choose {' or '.join([AUTO, *(backend.name for backend in able)])}."
    )


def choose_backend(name: str, choice: str = AUTO, device: str = AUTO, monitor: Monitor | None = None) -> Choice:
    """The wanted back end, or another if that can't run the model exactly. With a monitor, it may fetch a header."""
    able = backends_for(name)
    wanted = _wanted(name, choice, able)
    other = next((backend for backend in able if backend is not wanted), None)
    if other is None:
        return Choice(wanted)
    reason = None
    if wanted.cpu_only and device not in (AUTO, "cpu"):
        reason = f"the device is {device}, and Draftscope's kernels are for CPUs"
    else:
        with suppress(BadInputError):  # no back end would run it, and checking or loading it says why
            reason = wanted.unsupported_reason(name, monitor)
    if reason is None:
        return Choice(wanted)
    return Choice(other, f"{short_name(name)} needs the back end {other.name}, because {reason}.")


def backend_for(name: str, choice: str = AUTO) -> Backend:
    """As far as that can be told without the hub."""
    return choose_backend(name, choice).backend


def is_local(name: str) -> bool:
    return format_of(name).is_local(name)


def local_models(folders: Iterable[str | Path] = ()) -> list[LocalModel]:
    """The models in the usual download folders and in these. A file that is in several places is listed once."""
    found = [(each, model) for each in _formats() for model in each.stored_models()]
    for folder in (Path(folder).expanduser().absolute() for folder in folders):
        found += [(each, model) for each in _formats() for model in each.models_in(folder)]
    once = {each.identity(model): model for each, model in reversed(found)}
    return sorted(once.values(), key=lambda model: model.name)
