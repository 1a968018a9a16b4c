"""The back ends that there are, and the formats that they run."""

from collections.abc import Iterable
from importlib import import_module
from pathlib import Path

from draftscope.app.errors import BadInputError
from draftscope.app.models.backend import Backend
from draftscope.app.models.format import Format, LocalModel
from draftscope.app.models.hub.format import SAFETENSORS
from draftscope.app.settings.declaration import AUTO

# Each of these modules of `app.models` declares a BACKEND. With `auto`, the first that runs a model's format gets it.
_MODULES = (
    "llamacpp.declaration",
    "pytorch.declaration",
)

BACKENDS: dict[str, Backend] = {
    backend.name: backend for backend in (import_module(f"draftscope.app.models.{each}").BACKEND for each in _MODULES)
}


def _formats() -> list[Format]:
    """The back ends' formats. Safetensors come last, since they open any name."""
    formats = dict.fromkeys(each for backend in BACKENDS.values() for each in backend.formats)
    return sorted(formats, key=lambda each: each is SAFETENSORS)


def format_of(name: str) -> Format:
    return next(each for each in _formats() if each.opens(name))


def backends_for(name: str) -> list[Backend]:
    """The back ends that run this model's format."""
    stored_as = format_of(name)
    return [backend for backend in BACKENDS.values() if stored_as in backend.formats]


def backend_for(name: str, choice: str = AUTO) -> Backend:
    able = backends_for(name)
    if choice != AUTO and BACKENDS[choice] not in able:
        raise BadInputError(
            f"The back end {choice} doesn't run {format_of(name).label} models such as {name}. "
            f"Choose {' or '.join([AUTO, *(backend.name for backend in able)])}."
        )
    return able[0] if choice == AUTO else BACKENDS[choice]


def backends_compete() -> bool:
    """Whether any format has more than one back end."""
    return sum(len(backend.formats) for backend in BACKENDS.values()) > len(_formats())


def is_local(name: str) -> bool:
    return format_of(name).is_local(name)


def local_models(folders: Iterable[str | Path] = ()) -> list[LocalModel]:
    """The models in the usual download folders and in these. A file that is in several places is listed once."""
    found = [(each, model) for each in _formats() for model in each.stored_models()]
    for folder in (Path(folder).expanduser().absolute() for folder in folders):
        found += [(each, model) for each in _formats() for model in each.models_in(folder)]
    once = {each.identity(model): model for each, model in reversed(found)}
    return sorted(once.values(), key=lambda model: model.name)
