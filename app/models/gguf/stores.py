"""Where other programs keep their GGUF files."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import platformdirs

_OLLAMA_WEIGHTS = "application/vnd.ollama.image.model"
_OLLAMA_SERVICE = Path("/usr/share/ollama/.ollama/models")


def _from_environment(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser()


def llama_cpp_folder() -> Path:
    return _from_environment("LLAMA_CACHE", platformdirs.user_cache_path("llama.cpp", appauthor=False, opinion=False))


def lm_studio_folders() -> list[Path]:
    home = Path.home() / ".lmstudio"
    folders = [home / "models", Path.home() / ".cache" / "lm-studio" / "models"]
    with suppress(OSError, ValueError, KeyError, TypeError):
        folders.append(Path(json.loads((home / "settings.json").read_bytes())["downloadsFolder"]))
    return folders


def hub_snapshots(repo: str = "*") -> Iterator[tuple[str, Path]]:
    """Each repository's name with a folder of its files, the newest first. llama.cpp's `-hf` keeps the same layout."""
    from huggingface_hub import constants  # slow to import, and the window would wait for it

    for cache in (Path(constants.HF_HUB_CACHE), llama_cpp_folder()):
        with suppress(OSError):
            snapshots = cache.glob(f"models--{repo.replace('/', '--')}/snapshots/*")
            for snapshot in sorted(snapshots, key=lambda folder: -folder.stat().st_mtime):
                yield snapshot.parent.parent.name.removeprefix("models--").replace("--", "/"), snapshot


def ollama_models() -> dict[str, Path]:
    """By the names that `ollama list` shows. The weights are GGUF files without a suffix."""
    found: dict[str, Path] = {}
    for folder in (_from_environment("OLLAMA_MODELS", Path.home() / ".ollama" / "models"), _OLLAMA_SERVICE):
        manifests = []
        with suppress(OSError):
            manifests = sorted(folder.glob("manifests/*/*/*/*"))
        for manifest in manifests:
            with suppress(OSError, ValueError, KeyError, TypeError, AttributeError, StopIteration):
                layers = json.loads(manifest.read_bytes())["layers"]
                digest = next(layer["digest"] for layer in layers if layer["mediaType"] == _OLLAMA_WEIGHTS)
                name = "/".join(manifest.parts[-4:-1]).removeprefix("registry.ollama.ai/").removeprefix("library/")
                found.setdefault(f"{name}:{manifest.name}", folder / "blobs" / Path(digest.replace(":", "-")).name)
    return found
