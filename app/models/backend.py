"""What a back end declares about itself. Importing a declaration needs no torch."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from draftscope.app.decoding.model import Model, ModelSpec
from draftscope.app.progress import Monitor


@dataclass(frozen=True)
class LocalModel:
    name: str  # as --target takes it
    path: str
    format: str
    bytes: int
    quantization: str = ""
    drafter: str = ""  # eagle3 or dflash, for one that can only draft


@runtime_checkable
class InChildProcess(Protocol):
    """A model that runs in a process of its own, which an abort or a Stop can end."""

    @property
    def alive(self) -> bool: ...

    def stop_on(self, cancelled: threading.Event) -> None:
        """Once this is set, a pass that doesn't end soon is ended together with the process."""


@dataclass(frozen=True, kw_only=True)
class Backend:
    name: str
    opens: Callable[[str], bool]  # by a model's name or path alone
    load: Callable[[ModelSpec, Monitor], Model]
    load_mtp_head: Callable[[str, Model, bool], Any]  # from a folder, or else the model's own; perhaps in int8
    # EAGLE-3 or DFlash, by its kind and name, or without a name the bundled one; perhaps in int8
    load_learned: Callable[[str, str, Model, bool, Monitor], Any]
    find_local: Callable[[], list[LocalModel]]
    is_local: Callable[[str], bool]  # whether loading this name needs no download
    # The bytes of weights still to fetch. It fetches the small files, and refuses what the list of files rules out.
    download_size: Callable[[str, Monitor], int]
    # These refuse what the loads above would, as far as that can be told without weights.
    check: Callable[[str, bool, int, Monitor], None]  # by its name, whether it is to draft, and its download's size
    check_mtp_head: Callable[[str, str, Monitor], None]  # by its folder if any, and the target's name
    check_learned: Callable[[str, str, str, Monitor], None]  # by its kind, its name if any, and the target's name
    report: Callable[[Monitor], dict[str, str]]  # rows for `doctor`
