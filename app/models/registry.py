"""The back ends that there are."""

from importlib import import_module

from app.models.backend import Backend, LocalModel

# Each of these packages of `app.models` declares a BACKEND. The first that opens a name gets it.
_PACKAGES = ("pytorch",)

BACKENDS: list[Backend] = [import_module(f"app.models.{package}.declaration").BACKEND for package in _PACKAGES]


def backend_for(name: str) -> Backend:
    return next(backend for backend in BACKENDS if backend.opens(name))


def local_models() -> list[LocalModel]:
    return sorted((model for backend in BACKENDS for model in backend.find_local()), key=lambda model: model.name)


def is_local(name: str) -> bool:
    return backend_for(name).is_local(name)
