"""What has to be fetched or installed before some models can be loaded, so that the user can be asked first."""

from collections.abc import Sequence
from pathlib import Path

from draftscope.app.errors import BadInputError
from draftscope.app.models.backend import LocalModel
from draftscope.app.models.gguf import names
from draftscope.app.models.gguf.files import open_files
from draftscope.app.models.gguf.stores import hub_snapshots
from draftscope.app.models.llamacpp import install
from draftscope.app.models.matching import fits_in_memory, mismatch
from draftscope.app.models.registry import backend_for, download_size, is_local
from draftscope.app.progress import Monitor

_SPARE_BYTES = 1_000_000_000  # a load that nobody has asked for mustn't crowd out other programs


def missing_software(models: Sequence[str]) -> str | None:
    return install.problem() if any(map(names.opens, models)) else None


def missing_downloads(models: Sequence[str], monitor: Monitor | None = None) -> dict[str, int]:
    """Bytes by model, for a target and then its draft model. It fetches their configs and tokenizers.

    If there is anything to download, it raises what loading them would, as far as that can be told without weights.
    """
    monitor = monitor or Monitor()
    sizes = {name: size for name in models if not is_local(name) and (size := download_size(name, monitor))}
    if sizes:
        target, *drafts = models
        monitor.report("Checking the models")
        for name in models:
            backend_for(name).check(name, name != target, sizes.get(name, 0), monitor)
        for draft in drafts:
            _check_pair(target, draft)
    return sizes


def _check_pair(target: str, draft: str) -> None:
    both_gguf = names.opens(target) and names.opens(draft)  # their tokens come with the weights
    if not both_gguf and (reason := mismatch(target, draft)):
        raise BadInputError(f"{draft} can't draft for {target}. {reason}")


def check_before_download(models: Sequence[str], monitor: Monitor) -> None:
    """For a load that asks nobody first."""
    if problem := missing_software(models):
        raise BadInputError(problem)
    missing_downloads(models, monitor)


def _bytes_on_disk(name: str) -> int:
    if names.opens(name):
        path = names.local_path(name)
        return sum(Path(part).stat().st_size for part in open_files(path).paths) if path else 0
    folder = Path(name).expanduser()
    folders = [folder] if folder.is_dir() else [snapshot for _, snapshot in hub_snapshots(name)]
    return max((sum(file.stat().st_size for file in each.glob("*.safetensors")) for each in folders), default=0)


def can_load_unasked(models: Sequence[str]) -> bool:
    """Whether they are on disk and fit in memory with room to spare. The hub isn't asked."""
    sizes = [_bytes_on_disk(name) for name in models]
    together = LocalModel("", "", "", sum(sizes) + _SPARE_BYTES)
    return all(sizes) and not missing_software(models) and fits_in_memory(together)
