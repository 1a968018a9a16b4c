"""Which head a run uses: the one given, else the checkpoint's own, else the bundled one."""

from pathlib import Path

from app.errors import BadInputError
from app.models.hub.download import fetch
from app.models.hub.layout import EAGLE3, LEARNED_NOUNS, learned_kind, learned_kind_in, read_fields
from app.models.learned.finding import bundled_drafter
from app.models.llamacpp import names
from app.models.pytorch.heads.card import bundled_head
from app.models.pytorch.heads.dflash import DflashNetwork, load_dflash
from app.models.pytorch.heads.eagle3 import Eagle3Head, load_eagle3
from app.models.pytorch.heads.protocol import Head
from app.models.pytorch.heads.trained import load_trained_head
from app.models.pytorch.loading import TorchModel
from app.models.pytorch.networks.lean import LeanNetwork
from app.progress import Monitor


def _carries_head(target: TorchModel) -> bool:
    extra_layer = f"model.layers.{getattr(target.config, 'num_hidden_layers', 0)}.eh_proj.weight"
    has_tensors = "mtp.fc.weight" in target.checkpoint or extra_layer in target.checkpoint
    return has_tensors and not isinstance(target.network, LeanNetwork)


def load_head(folder: str, target: TorchModel, int8: bool) -> Head:
    if folder and (kind := learned_kind_in(Path(folder).expanduser())):
        raise BadInputError(f"{folder} is {LEARNED_NOUNS[kind]}, not an MTP head. Give it as the draft model.")
    if folder:
        return load_trained_head(Path(folder).expanduser(), target, int8)
    if _carries_head(target):
        from app.models.pytorch.heads.native import (
            NativeHead,  # needs transformers' model code, which is slow to import
        )

        return NativeHead(target, int8)
    if bundled := bundled_head(target.fingerprint()):
        return load_trained_head(bundled, target, int8)
    raise BadInputError(
        f"{target.name} has no MTP head. Train one with `draftscope train-mtp --target {target.name} --out DIR`, "
        "and give DIR as the MTP head."
    )


def _given_folder(kind: str, name: str, monitor: Monitor) -> Path:
    if names.opens(name):
        raise BadInputError(f"{name} is in GGUF format. Give the safetensors release of {LEARNED_NOUNS[kind]}.")
    folder = fetch(name, monitor)
    if learned_kind(read_fields(folder)) is None:
        raise BadInputError(
            f"{name} isn't {LEARNED_NOUNS[kind]}, by its config.json. "
            "For an ordinary draft model, choose the drafter `model`."
        )
    return folder


def learned_folder(kind: str, name: str, target: TorchModel, monitor: Monitor) -> Path:
    folder = _given_folder(kind, name, monitor) if name else bundled_drafter(kind, target.fingerprint())
    if folder is None:
        training = f", or train one with `draftscope train --kind eagle3 --target {target.name} --out DIR`"
        raise BadInputError(
            f"Draftscope doesn't come with {LEARNED_NOUNS[kind]} for {target.name}. "
            f"Give a published one as the draft model{training if kind == EAGLE3 else ''}."
        )
    return folder


def load_learned(kind: str, name: str, target: TorchModel, int8: bool, monitor: Monitor) -> Eagle3Head | DflashNetwork:
    folder = learned_folder(kind, name, target, monitor)
    monitor.report(f"Loading {name or folder.name}")
    return (load_eagle3 if kind == EAGLE3 else load_dflash)(folder, target, int8, name or folder.name)
