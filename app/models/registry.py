"""The back ends that there are."""

import os
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path

from draftscope.app.models.backend import Backend, LocalModel
from draftscope.app.models.folders import safetensors_models_in
from draftscope.app.models.gguf.finding import models_in as gguf_models_in
from draftscope.app.progress import Monitor

# Each of these packages of `app.models` declares a BACKEND. The first that opens a name gets it.
_PACKAGES = ("llamacpp", "pytorch")

BACKENDS: list[Backend] = [
    import_module(f"draftscope.app.models.{package}.declaration").BACKEND for package in _PACKAGES
]


def backend_for(name: str) -> Backend:
    return next(backend for backend in BACKENDS if backend.opens(name))


def local_models(folders: Iterable[str | Path] = ()) -> list[LocalModel]:
    """Those in the usual caches and in these folders. A file that is in several places is listed once."""
    found = [model for backend in BACKENDS for model in backend.find_local()]
    for folder in (Path(each).expanduser().absolute() for each in folders):
        found += [*gguf_models_in(folder), *safetensors_models_in(folder)]
    once = {os.path.realpath(model.path): model for model in reversed(found)}
    return sorted(once.values(), key=lambda model: model.name)


def is_local(name: str) -> bool:
    return backend_for(name).is_local(name)


def download_size(name: str, monitor: Monitor | None = None) -> int:
    """The bytes of weights that loading this name would fetch. Raises if they can't be had."""
    return backend_for(name).download_size(name, monitor or Monitor())
