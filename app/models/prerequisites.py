"""What has to be fetched or installed before some models can be loaded, so that the user can be asked first."""

from collections.abc import Sequence

from app.models.llamacpp import install, names
from app.models.registry import download_size, is_local


def missing_software(models: Sequence[str]) -> str | None:
    return install.problem() if any(map(names.opens, models)) else None


def missing_downloads(models: Sequence[str]) -> dict[str, int]:
    """Bytes by model. One that the hub doesn't know is left out, because loading it says what is wrong."""
    sizes = {name: download_size(name) for name in models if not is_local(name)}
    return {name: size for name, size in sizes.items() if size}
