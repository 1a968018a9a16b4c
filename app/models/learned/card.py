"""head.json: which target a trained head belongs to, its shape, and how it came about."""

from pathlib import Path

import msgspec
from msgspec import Struct

from draftscope.app.errors import BadInputError
from draftscope.app.storage.files import MEGABYTE, read_text
from draftscope.app.storage.paths import RESOURCES

HEAD_FORMAT_VERSION = 1
CARD_FILE = "head.json"
WEIGHTS_FILE = "head.safetensors"


class HeadShape(Struct, frozen=True):
    hidden: int  # the target's
    width: int
    heads: int
    kv_heads: int
    mlp: int
    epsilon: float = 1e-5

    @property
    def head_size(self) -> int:
        return self.width // self.heads

    def __post_init__(self) -> None:
        if min(self.heads, self.kv_heads) < 1 or self.heads % self.kv_heads or self.width % self.heads:
            raise ValueError("its attention heads don't divide its width")

    def tensor_sizes(self) -> dict[str, tuple[int, ...]]:
        hidden = self.hidden
        width = self.width
        sizes: dict[str, tuple[int, ...]] = {
            "embedding_norm": (hidden,),
            "hidden_norm": (hidden,),
            "fc": (width, 2 * hidden),
            "attention_norm": (width,),
            "qkv": (width + 2 * self.kv_heads * self.head_size, width),
            "out": (width, width),
            "mlp_norm": (width,),
            "gate_up": (2 * self.mlp, width),
            "down": (width, self.mlp),
            "norm": (hidden,),
        }
        return sizes if width == hidden else sizes | {"widen": (hidden, width)}


class HeadCard(Struct, frozen=True):
    version: int
    target: str
    fingerprint: str
    shape: HeadShape
    data: str = ""
    training_tokens: int = 0
    text_minutes: float = 0
    training_minutes: float = 0
    machine: str = ""
    held_out_prompts: int = 0
    held_out_judged: tuple[int, ...] = ()  # by depth
    held_out_accepted: tuple[int, ...] = ()
    kind: str = "mtp"


def read_card(folder: Path) -> HeadCard:
    path = folder / CARD_FILE
    if not path.is_file():
        raise BadInputError(f"{folder} holds no MTP head: {CARD_FILE} is missing.")
    try:
        fields = msgspec.json.decode(read_text(path, MEGABYTE, "head card"), type=dict)
        if isinstance(version := fields.get("version"), int) and version > HEAD_FORMAT_VERSION:
            raise BadInputError(f"The head in {folder} has format {version}. Upgrade Draftscope to use it.")
        return msgspec.convert(fields, HeadCard)
    except msgspec.DecodeError as error:
        raise BadInputError(f"{path} is damaged: {error}.") from error


def bundled_cards() -> dict[Path, HeadCard]:
    return {path.parent: read_card(path.parent) for path in sorted(RESOURCES.glob(f"heads/*/{CARD_FILE}"))}


def bundled_head(fingerprint: str) -> Path | None:
    return next((folder for folder, card in bundled_cards().items() if card.fingerprint == fingerprint), None)
