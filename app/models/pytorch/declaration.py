"""This back end's entry in the registry."""

from pathlib import Path

from app.models.backend import Backend
from app.models.hub.cache import cached_models
from app.models.model import Model, ModelSpec
from app.progress import Monitor


def _load(spec: ModelSpec, monitor: Monitor) -> Model:
    from app.models.pytorch.loading import load_model

    return load_model(spec, monitor)


def _load_mtp_head(folder: str, target: Model, int8: bool) -> object:
    from app.models.pytorch.heads.finding import load_head
    from app.models.pytorch.loading import TorchModel

    assert isinstance(target, TorchModel)
    return load_head(folder, target, int8)


def _load_learned(kind: str, name: str, target: Model, int8: bool, monitor: Monitor) -> object:
    from app.models.pytorch.heads.finding import load_learned
    from app.models.pytorch.loading import TorchModel

    assert isinstance(target, TorchModel)
    return load_learned(kind, name, target, int8, monitor)


def _download_size(name: str) -> int | None:
    from app.models.hub.download import download_size

    return download_size(name)


def _report(monitor: Monitor) -> dict[str, str]:
    from app.models.pytorch.devices import choose_device, machine_description
    from app.models.pytorch.probe import kernel_timings

    device, timings = choose_device("auto"), kernel_timings(monitor)
    ranking = sorted(timings, key=timings.__getitem__)
    return {
        "device": f"{device.type}: {machine_description(device)}",
        "CPU kernel in use": ranking[0],
        "kernel probe": ", ".join(f"{label} {timings[label] * 1000:.0f} ms" for label in ranking),
    }


BACKEND = Backend(
    name="transformers",
    opens=lambda name: True,  # it comes last, and says what is wrong with a name that it can't open
    load=_load,
    load_mtp_head=_load_mtp_head,
    load_learned=_load_learned,
    find_local=cached_models,
    is_local=lambda name: Path(name).expanduser().is_dir() or name in [model.name for model in cached_models()],
    download_size=_download_size,
    report=_report,
)
