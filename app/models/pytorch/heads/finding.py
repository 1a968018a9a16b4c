"""Which head a run uses: the one given, else the checkpoint's own, else the bundled one."""

from pathlib import Path

from draftscope.app.drafters.eagle3 import EAGLE3
from draftscope.app.drafters.kind import Weights
from draftscope.app.drafters.mtp import MTP
from draftscope.app.models.backend import HeadSpec
from draftscope.app.models.hub.download import Preview, fetch
from draftscope.app.models.learned.card import bundled_head
from draftscope.app.models.learned.config import check_not_quantized, read_learned_config
from draftscope.app.models.learned.finding import bundled_drafter
from draftscope.app.models.pytorch.heads.checkpoint_reader import check_target
from draftscope.app.models.pytorch.heads.dflash import load_dflash
from draftscope.app.models.pytorch.heads.eagle3 import load_eagle3
from draftscope.app.models.pytorch.heads.head import TorchHead
from draftscope.app.models.pytorch.heads.screening import check_is_mtp_head, check_kind, no_bundled_drafter, no_mtp_head
from draftscope.app.models.pytorch.heads.trained import load_trained_head
from draftscope.app.models.pytorch.loading import TorchModel
from draftscope.app.models.pytorch.networks.lean import LeanNetwork
from draftscope.app.progress import Monitor


def _carries_head(target: TorchModel) -> bool:
    extra_layer = f"model.layers.{getattr(target.config, 'num_hidden_layers', 0)}.eh_proj.weight"
    has_tensors = "mtp.fc.weight" in target.checkpoint or extra_layer in target.checkpoint
    return has_tensors and not isinstance(target.network, LeanNetwork)


def _load_mtp_head(folder: str, target: TorchModel, int8: bool) -> TorchHead:
    if folder:
        check_is_mtp_head(folder)
        return load_trained_head(Path(folder).expanduser(), target, int8)
    if _carries_head(target):
        from draftscope.app.models.pytorch.heads.native import (
            NativeHead,  # needs transformers' model code, which is slow to import
        )

        return NativeHead(target, int8)
    if bundled := bundled_head(target.fingerprint()):
        return load_trained_head(bundled, target, int8)
    raise no_mtp_head(target.name)


def _given_folder(kind: str, name: str, target: TorchModel, monitor: Monitor) -> Path:
    def check(drafter: Preview) -> None:
        check_not_quantized(name, drafter.folder)
        check_target(name, read_learned_config(drafter.folder), target)

    check_kind(kind, name, monitor)
    return fetch(name, monitor, check)


def learned_folder(kind: str, name: str, target: TorchModel, monitor: Monitor) -> Path:
    folder = _given_folder(kind, name, target, monitor) if name else bundled_drafter(kind, target.fingerprint())
    if folder is None:
        raise no_bundled_drafter(kind, target.name)
    return folder


def load_head(spec: HeadSpec, target: TorchModel, monitor: Monitor) -> Weights:
    if spec.kind == MTP:
        monitor.report("Loading the MTP head")
        return _load_mtp_head(spec.name, target, spec.int8)
    folder = learned_folder(spec.kind, spec.name, target, monitor)
    name = spec.name or folder.name
    monitor.report(f"Loading {name}")
    return (load_eagle3 if spec.kind == EAGLE3 else load_dflash)(folder, target, spec.int8, name)
