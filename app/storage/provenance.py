"""Which code produced a remembered result. It is part of the result's key, so no fix needs a new version to count."""

import hashlib
import platform
from contextlib import suppress
from functools import cache
from pathlib import Path

SOURCE_ROOT = Path(__file__).resolve().parents[1]

# llama-cpp-python isn't among them: it can be installed while the app runs, and a GGUF model's key names it.
_LIBRARIES = (
    "jinja2",
    "llvmlite",
    "numba",
    "numpy",
    "protobuf",
    "safetensors",
    "sentencepiece",
    "tokenizers",
    "torch",
    "transformers",
    "triton",
)


def _library_versions() -> dict[str, str]:
    from importlib import metadata  # slow to import, and the window would wait for it

    versions = {"python": platform.python_version()}
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


@cache
def code_stamp() -> str:
    """A digest of all of `app` and of the libraries that run models. It doesn't depend on where they are installed."""
    digest = hashlib.sha256(repr(_library_versions()).encode())
    for name in sorted(path.relative_to(SOURCE_ROOT).as_posix() for path in SOURCE_ROOT.rglob("*.py")):
        with suppress(OSError):  # an editor's lock file is a link to nothing
            digest.update(name.encode(errors="replace") + (SOURCE_ROOT / name).read_bytes())
    return digest.hexdigest()[:16]
