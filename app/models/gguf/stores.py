"""Where other programs keep their GGUF files."""

import json
import os
from contextlib import suppress
from pathlib import Path

_OLLAMA_DEFAULTS = ("registry.ollama.ai", "library")  # the host and the namespace that a name may leave out
_OLLAMA_SERVICE = Path("/usr/share/ollama/.ollama/models")


def lm_studio_folders() -> list[Path]:
    home = Path.home() / ".lmstudio"
    folders = [home / "models", Path.home() / ".cache" / "lm-studio" / "models"]
    with suppress(OSError, ValueError, KeyError, TypeError):
        folders.append(Path(json.loads((home / "settings.json").read_bytes())["downloadsFolder"]))
    return folders


def ollama_manifests() -> dict[str, Path]:
    """The manifests of Ollama's models, by the names that `ollama list` shows."""
    found: dict[str, Path] = {}
    own = Path(os.environ.get("OLLAMA_MODELS") or Path.home() / ".ollama" / "models").expanduser()
    for folder in (own, _OLLAMA_SERVICE):
        with suppress(OSError):
            for manifest in sorted(folder.glob("manifests/*/*/*/*")):
                found.setdefault(listed_name(f"{'/'.join(manifest.parts[-4:-1])}:{manifest.name}"), manifest)
    return found


def listed_name(name: str) -> str:
    """A name as `ollama list` would show it: with a tag, and without the default host and namespace."""
    parts = name.split("/")
    for default, count in zip(_OLLAMA_DEFAULTS, (3, 2), strict=True):
        if len(parts) == count and parts[0].lower() == default:
            del parts[0]
    return "/".join(parts) + ("" if ":" in parts[-1] else ":latest")
