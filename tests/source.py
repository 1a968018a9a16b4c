"""A copy of the source, for tests that move it or add to it."""

import shutil
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def copy_source(clone):
    for folder in ("app", "widgets", "resources"):
        shutil.copytree(ROOT / folder, clone / folder, ignore=shutil.ignore_patterns("*.safetensors"))
    for path in ROOT.glob("*.py"):
        shutil.copy(path, clone)
