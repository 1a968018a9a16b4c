"""Stamps of the code that produced a cached result. They come from its text, so a fix counts without a new version."""

import hashlib
import platform
from contextlib import suppress
from functools import cache
from pathlib import Path

SOURCE_ROOT = Path(__file__).resolve().parents[1]
DIGEST_CHARACTERS = 16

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


def digest(facts: object) -> str:
    """A short name for anything whose repr is the same in every process."""
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:DIGEST_CHARACTERS]


def source_stamp(root: Path, versions: object) -> str:
    """A digest of the Python files under `root`, wherever that is, and of the versions of what they use."""
    hashed = hashlib.sha256(repr(versions).encode())
    for name in sorted(path.relative_to(root).as_posix() for path in root.rglob("*.py")):
        with suppress(OSError):  # an editor's lock file is a link to nothing
            hashed.update(name.encode(errors="replace") + (root / name).read_bytes())
    return hashed.hexdigest()[:DIGEST_CHARACTERS]


@cache
def code_stamp() -> str:
    """The stamp of all of `app` and of the libraries that run models."""
    return source_stamp(SOURCE_ROOT, _library_versions())
