"""What has to be fetched or installed before some models can be loaded, so that the user can be asked first."""

from collections.abc import Sequence
from pathlib import Path

from app.models.backend import LocalModel
from app.models.llamacpp import install, names
from app.models.llamacpp.files import open_files
from app.models.llamacpp.stores import hub_snapshots
from app.models.matching import fits_in_memory
from app.models.registry import download_size, is_local

_SPARE_BYTES = 1_000_000_000  # a load that nobody has asked for mustn't crowd out other programs


def missing_software(models: Sequence[str]) -> str | None:
    return install.problem() if any(map(names.opens, models)) else None


def missing_downloads(models: Sequence[str]) -> dict[str, int]:
    """Bytes by model. One that the hub doesn't know is left out, because loading it says what is wrong."""
    sizes = {name: download_size(name) for name in models if not is_local(name)}
    return {name: size for name, size in sizes.items() if size}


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
