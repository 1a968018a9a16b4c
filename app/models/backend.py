"""What a back end declares about itself. Importing a declaration needs no torch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from app.models.model import Model, ModelSpec
from app.progress import Monitor


@dataclass(frozen=True)
class LocalModel:
    name: str  # as --target takes it
    path: str
    format: str
    bytes: int
    quantization: str = ""


@dataclass(frozen=True, kw_only=True)
class Backend:
    name: str
    opens: Callable[[str], bool]  # by a model's name or path alone
    load: Callable[[ModelSpec, Monitor], Model]
    load_mtp_head: Callable[[str, Model, bool], Any]  # from a folder, or else the model's own; perhaps in int8
    find_local: Callable[[], list[LocalModel]]
    is_local: Callable[[str], bool]  # whether loading this name needs no download
    report: Callable[[Monitor], dict[str, str]]  # rows for `doctor`
