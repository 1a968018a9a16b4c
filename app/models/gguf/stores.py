"""Where other programs keep their GGUF files."""

import json
import os
from contextlib import suppress
from pathlib import Path

_OLLAMA_WEIGHTS = "application/vnd.ollama.image.model"
_OLLAMA_SERVICE = Path("/usr/share/ollama/.ollama/models")


def lm_studio_folders() -> list[Path]:
    home = Path.home() / ".lmstudio"
    folders = [home / "models", Path.home() / ".cache" / "lm-studio" / "models"]
    with suppress(OSError, ValueError, KeyError, TypeError):
        folders.append(Path(json.loads((home / "settings.json").read_bytes())["downloadsFolder"]))
    return folders


def ollama_models() -> dict[str, Path]:
    """Ollama's weights, by the names that `ollama list` shows. They are GGUF files without a suffix."""
    found: dict[str, Path] = {}
    own = Path(os.environ.get("OLLAMA_MODELS") or Path.home() / ".ollama" / "models").expanduser()
    for folder in (own, _OLLAMA_SERVICE):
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
