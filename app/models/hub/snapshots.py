"""The folders in which the hub's cache keeps each repository's files."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import platformdirs


def llama_cpp_folder() -> Path:
    default = platformdirs.user_cache_path("llama.cpp", appauthor=False, opinion=False)
    return Path(os.environ.get("LLAMA_CACHE") or default).expanduser()


def hub_snapshots(repo: str = "*") -> Iterator[tuple[str, Path]]:
    """Each repository's name with a folder of its files, the newest first. llama.cpp's `-hf` keeps the same layout."""
    from huggingface_hub import constants  # slow to import, and the window would wait for it

    for cache in (Path(constants.HF_HUB_CACHE), llama_cpp_folder()):
        with suppress(OSError):
            snapshots = cache.glob(f"models--{repo.replace('/', '--')}/snapshots/*")
            for snapshot in sorted(snapshots, key=lambda folder: -folder.stat().st_mtime):
                yield snapshot.parent.parent.name.removeprefix("models--").replace("--", "/"), snapshot
