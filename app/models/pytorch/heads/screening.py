"""Refuses a head by its own and its target's small files, before either's weights are there. Needs no torch."""

from pathlib import Path

from draftscope.app.drafters.mtp import MTP
from draftscope.app.drafters.registry import DRAFTERS, kind_of_config
from draftscope.app.errors import BadInputError
from draftscope.app.models.backend import HeadSpec
from draftscope.app.models.gguf import names
from draftscope.app.models.hub import layout
from draftscope.app.models.hub.download import config_folder
from draftscope.app.models.hub.layout import learned_kind_in, read_fields
from draftscope.app.models.learned.card import bundled_cards, read_card
from draftscope.app.models.learned.config import read_target_shape
from draftscope.app.models.learned.finding import bundled_drafters
from draftscope.app.progress import Monitor

_MTP_TENSORS = ("mtp.fc.weight", ".eh_proj.weight")


def no_mtp_head(target: str) -> BadInputError:
    return BadInputError(
        f"{target} has no MTP head. Train one with `draftscope train --kind mtp --target {target} --out DIR`, "
        "and give DIR as the MTP head."
    )


def no_bundled_drafter(kind: str, target: str) -> BadInputError:
    training = f", or train one with `draftscope train --kind {kind} --target {target} --out DIR`"
    return BadInputError(
        f"Draftscope doesn't come with {DRAFTERS[kind].indefinite} for {target}. "
        f"Give a published one as the draft model{training if DRAFTERS[kind].recipe else ''}."
    )


def check_is_mtp_head(folder: str) -> None:
    if kind := learned_kind_in(Path(folder).expanduser()):
        raise BadInputError(f"{folder} is {kind.indefinite}, not an MTP head. Give it as the draft model.")


def check_kind(kind: str, name: str, monitor: Monitor) -> None:
    if names.opens(name):
        raise BadInputError(f"{name} is in GGUF format. Give the safetensors release of {DRAFTERS[kind].indefinite}.")
    found = kind_of_config(read_fields(config_folder(name, monitor)))
    if found is None:
        raise BadInputError(
            f"{name} isn't {DRAFTERS[kind].indefinite}, by its config.json. "
            "For an ordinary draft model, choose the drafter `model`."
        )
    if found.name != kind:
        raise BadInputError(f"{name} is {found.indefinite}, not {DRAFTERS[kind].indefinite}.")


def _may_carry_head(folder: Path) -> bool:
    """Whether a checkpoint may have an MTP head. Only a sharded one lists its tensors apart from the weights."""
    index = folder / layout.WEIGHTS_INDEX
    return not index.is_file() or any(name.endswith(_MTP_TENSORS) for name in layout.weight_map(index))


def _check_mtp_head(folder: str, target: str, monitor: Monitor) -> None:
    target_folder = config_folder(target, monitor)
    shape = read_target_shape(target_folder)
    if folder:
        check_is_mtp_head(folder)
        card = read_card(Path(folder).expanduser())
        if shape and card.shape.hidden != shape.hidden_size:
            raise BadInputError(
                f"The MTP head in {folder} was trained for {card.target}, and {target} has a hidden size of "
                f"{shape.hidden_size:,}, not {card.shape.hidden:,}. Train one for this with `draftscope train`."
            )
    elif shape and not _may_carry_head(target_folder):
        bundled_sizes = [card.shape.hidden for card in bundled_cards().values()]
        if shape.hidden_size not in bundled_sizes:
            raise no_mtp_head(target)


def _check_learned(kind: str, name: str, target: str, monitor: Monitor) -> None:
    if name:
        check_kind(kind, name, monitor)
    elif shape := read_target_shape(config_folder(target, monitor)):
        bundled = (config for config in bundled_drafters().values() if config.kind == kind)
        if all(config.differences(shape) for config in bundled):
            raise no_bundled_drafter(kind, target)


def check_head(spec: HeadSpec, target: str, monitor: Monitor) -> None:
    if spec.kind == MTP:
        _check_mtp_head(spec.name, target, monitor)
    else:
        _check_learned(spec.kind, spec.name, target, monitor)
