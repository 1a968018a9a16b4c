"""What the check has found, kept for each model, device, choice of kernels and state of the code."""

import msgspec
import torch

from draftscope.app.models.hub.layout import CONFIG, weight_files
from draftscope.app.models.pytorch.devices import device_name
from draftscope.app.models.pytorch.source import ModelSource
from draftscope.app.storage.cache import CacheEntry, DiskCache, files_stamp
from draftscope.app.storage.measurements import measurements_folder
from draftscope.app.storage.provenance import digest


class CheckResult(msgspec.Struct, frozen=True):
    model: str
    label: str
    problem: str = ""  # empty if it passed
    errors: dict[str, float] = {}  # by the kind of pass


def _cache(device: torch.device) -> DiskCache[CheckResult]:
    return DiskCache(measurements_folder() / f"check-{digest((device_name(device), torch.__version__))}", CheckResult)


def all_verdicts(device: torch.device) -> list[CheckResult]:
    return sorted(_cache(device).values(), key=lambda each: (each.model, each.label))


def verdict_entry(source: ModelSource, device: torch.device, kernels: str) -> CacheEntry[CheckResult]:
    folder = source.checkpoint.folder
    return _cache(device).entry((folder.resolve(), kernels), files_stamp([folder / CONFIG, *weight_files(folder)]))
