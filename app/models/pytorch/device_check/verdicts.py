"""What the check has found, kept for each model, device, choice of kernels and state of the code."""

import hashlib
from contextlib import suppress
from pathlib import Path

import msgspec
import torch

from draftscope.app.errors import DraftscopeError
from draftscope.app.models.hub.layout import CONFIG, weight_files
from draftscope.app.models.pytorch.devices import device_name
from draftscope.app.models.pytorch.source import ModelSource
from draftscope.app.storage.files import write_atomically
from draftscope.app.storage.paths import cache_folder
from draftscope.app.storage.provenance import code_stamp


class CheckResult(msgspec.Struct, frozen=True):
    model: str
    label: str
    problem: str = ""  # empty if it passed
    errors: dict[str, float] = {}  # by the kind of pass


def _folder(device: torch.device) -> Path:
    setting = (device_name(device), torch.__version__, code_stamp())
    return cache_folder() / "measurements" / f"check-{_digest(setting)}"


def _digest(facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def _read(path: Path) -> CheckResult | None:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(path.read_bytes(), type=CheckResult)
    return None


def all_verdicts(device: torch.device) -> list[CheckResult]:
    return sorted(filter(None, map(_read, _folder(device).glob("*.json"))), key=lambda each: (each.model, each.label))


class VerdictFile:
    def __init__(self, source: ModelSource, device: torch.device, kernels: str) -> None:
        folder = source.checkpoint.folder
        files = [(path.resolve(), path.stat()) for path in (folder / CONFIG, *weight_files(folder))]
        stamps = [(path, facts.st_size, facts.st_mtime_ns) for path, facts in files]
        self._path = _folder(device) / f"{_digest((stamps, kernels))}.json"

    def read(self) -> CheckResult | None:
        return _read(self._path)

    def write(self, verdict: CheckResult) -> None:
        with suppress(OSError, DraftscopeError):  # an unwritable cache only means checking again
            self._path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self._path, msgspec.json.encode(verdict))

    def forget(self) -> None:
        with suppress(OSError):
            self._path.unlink()
