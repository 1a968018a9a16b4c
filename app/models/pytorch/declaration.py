"""The back end that runs models in this process, on Draftscope's own kernels where it can."""

from draftscope.app.decoding.model import Model, ModelSpec
from draftscope.app.drafters.dflash import DFLASH
from draftscope.app.drafters.eagle3 import EAGLE3
from draftscope.app.drafters.kind import Weights
from draftscope.app.drafters.mtp import MTP
from draftscope.app.installing.torch_libraries import can_import_torch, open_torch_libraries
from draftscope.app.models.backend import Backend, HeadLoader, HeadSpec, Report
from draftscope.app.models.hub.format import SAFETENSORS
from draftscope.app.models.hub.layout import learned_kind_in
from draftscope.app.models.learned.config import check_not_quantized, read_learned_config
from draftscope.app.models.pytorch.first_steps import first_steps
from draftscope.app.models.pytorch.gguf.declaration import FOR_GGUF
from draftscope.app.progress import Monitor
from draftscope.app.settings.schema import DECLARED


def _load(spec: ModelSpec, monitor: Monitor) -> Model:
    from draftscope.app.models.pytorch.loading import load_model

    return load_model(spec, monitor)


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


def _load_head(spec: HeadSpec, target: Model, monitor: Monitor) -> Weights:
    from draftscope.app.models.pytorch.heads.finding import load_head
    from draftscope.app.models.pytorch.loading import TorchModel

    assert isinstance(target, TorchModel)
    return load_head(spec, target, monitor)


def _check_head(spec: HeadSpec, target: str, monitor: Monitor) -> None:
    from draftscope.app.models.pytorch.heads.screening import check_head

    check_head(spec, target, monitor)


def _report(monitor: Monitor) -> Report:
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


def _check_device(name: str, kernels: str, monitor: Monitor) -> Report:
    from draftscope.app.models.pytorch.device_report import device_report

    return device_report(name, kernels, monitor)


def _release_memory() -> None:
    from draftscope.app.models.pytorch.devices import choose_device, release_freed_memory

    release_freed_memory(choose_device("cpu"))


BACKEND = Backend(
    name="draftscope",
    formats=(SAFETENSORS,),
    load=_load,
    check=_check,
    heads=dict.fromkeys((MTP, EAGLE3, DFLASH), HeadLoader(_load_head, _check_head)),
    kernels=DECLARED["kernels"].choices,
    report=_report,
    check_device=_check_device,
    release_memory=_release_memory,
    first_steps=first_steps,
    variants=(FOR_GGUF,),
)
