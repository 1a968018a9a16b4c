"""This back end's entry in the registry."""

from draftscope.app.decoding.model import Model, ModelSpec
from draftscope.app.models.backend import Backend
from draftscope.app.models.hub.cache import cached_models
from draftscope.app.models.hub.layout import learned_kind_in
from draftscope.app.models.learned.config import check_not_quantized, read_learned_config
from draftscope.app.models.pytorch.torch_libraries import can_import_torch, open_torch_libraries
from draftscope.app.progress import Monitor


def _load(spec: ModelSpec, monitor: Monitor) -> Model:
    from draftscope.app.models.pytorch.loading import load_model

    return load_model(spec, monitor)


def _load_mtp_head(folder: str, target: Model, int8: bool) -> object:
    from draftscope.app.models.pytorch.heads.finding import load_head
    from draftscope.app.models.pytorch.loading import TorchModel

    assert isinstance(target, TorchModel)
    return load_head(folder, target, int8)


def _load_learned(kind: str, name: str, target: Model, int8: bool, monitor: Monitor) -> object:
    from draftscope.app.models.pytorch.heads.finding import load_learned
    from draftscope.app.models.pytorch.loading import TorchModel

    assert isinstance(target, TorchModel)
    return load_learned(kind, name, target, int8, monitor)


def _is_local(name: str) -> bool:
    from draftscope.app.models.hub.download import is_local

    return is_local(name)


def _download_size(name: str, monitor: Monitor) -> int:
    from draftscope.app.models.hub.download import preview

    return preview(name, monitor).missing_bytes


def _check(name: str, drafts: bool, download_bytes: int, monitor: Monitor) -> None:
    from draftscope.app.models.hub.download import config_folder

    folder = config_folder(name, monitor)
    if drafts and learned_kind_in(folder):
        read_learned_config(folder)
        if download_bytes:
            check_not_quantized(name, folder)
    elif can_import_torch():  # or else the load checks it, before it downloads the weights
        open_torch_libraries()
        from draftscope.app.models.pytorch.screening import check_model

        check_model(name, folder, download_bytes, int8=drafts)


def _check_mtp_head(folder: str, target: str, monitor: Monitor) -> None:
    from draftscope.app.models.pytorch.heads.screening import check_mtp_head

    check_mtp_head(folder, target, monitor)


def _check_learned(kind: str, name: str, target: str, monitor: Monitor) -> None:
    from draftscope.app.models.pytorch.heads.screening import check_learned

    check_learned(kind, name, target, monitor)


def _report(monitor: Monitor) -> dict[str, str]:
    from draftscope.app.models.pytorch.devices import choose_device, machine_description
    from draftscope.app.models.pytorch.probe import kernel_timings

    device = choose_device("auto")
    timings = kernel_timings(monitor)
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
    is_local=_is_local,
    download_size=_download_size,
    check=_check,
    check_mtp_head=_check_mtp_head,
    check_learned=_check_learned,
    report=_report,
)
