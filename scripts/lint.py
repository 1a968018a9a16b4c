"""Runs ruff, mypy and import-linter: python -m scripts.lint [ruff|mypy|imports]..."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
_CONFIG = str(ROOT / "pyproject.toml")
_PACKAGE = ("__init__.py", "main.py", "app", "widgets")
_PROGRAMS = Path(sys.executable).parent

_CHECKS = {
    "ruff": [["ruff", "check", str(ROOT)], ["ruff", "format", "--check", str(ROOT)]],
    "mypy": [["mypy", "--config-file", _CONFIG, "--cache-dir", str(ROOT / ".mypy_cache")]],
    "imports": [["lint-imports", _CONFIG, "--no-cache", "--no-logo"]],
}


def main(names: list[str]) -> int:
    commands = [command for name in names or _CHECKS for command in _CHECKS[name]]
    with tempfile.TemporaryDirectory() as folder:
        # mypy and import-linter take a package's name from its folder, and a clone's may have any name.
        package = Path(folder) / "draftscope"
        package.mkdir()
        for name in _PACKAGE:
            (package / name).symlink_to(ROOT / name, target_is_directory=(ROOT / name).is_dir())
        (Path(folder) / "scripts").symlink_to(ROOT / "scripts", target_is_directory=True)
        variables = os.environ | {"PYTHONPATH": folder}
        return max(
            subprocess.call([_PROGRAMS / program, *arguments], cwd=folder, env=variables)
            for program, *arguments in commands
        )


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
