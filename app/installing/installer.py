"""Installs one stage or extra into the environment that runs it: python -m draftscope.app.installing.installer NAME

pip runs inside this process, which holds the lock. So a pip that outlives a killed app still keeps others out.
"""

import csv
import re
import runpy
import shutil
import subprocess
import sys
import sysconfig
import threading
import time
import tomllib
from contextlib import suppress
from importlib import invalidate_caches, metadata
from pathlib import Path

from draftscope.app.installing import environment
from draftscope.app.installing.lock import locked

# Only running a model needs these.
FOR_MODELS = ("jinja2", "numba", "protobuf", "safetensors", "sentencepiece", "tokenizers", "torch", "transformers")

_FIRST_PIP_WITH_RAW_PROGRESS = (24, 1)
_COUNT_S = 0.3


def window_requirements(dependencies: list[str]) -> list[str]:
    return [each for each in dependencies if re.split(r"[^\w.-]", each)[0].lower() not in FOR_MODELS]


def pip_arguments(name: str) -> list[str]:
    project = tomllib.loads((environment.ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    pinned = ["--constraint", "constraints.txt"]
    if name == environment.WINDOW:
        return [*pinned, "pip", *window_requirements(project["dependencies"])]
    if name == environment.APP:
        return [*pinned, "--editable", "."]
    if name == environment.TEST:
        return [*pinned, "--verbose", "--editable", ".[test]"]  # verbose, for the compiler's progress
    return ["--verbose", *project["optional-dependencies"][name]]  # alone, so that the running app isn't replaced


def _is_whole(info: Path) -> bool:
    """Whether a package is fully installed.

    pip writes INSTALLER after a package's files, and an upgrade moves the old files away one by one.
    """
    with suppress(OSError, ValueError), (info / "RECORD").open(encoding="utf-8", newline="") as record:
        files = [info.parent / row[0] for row in csv.reader(record) if row and not row[0].endswith(".pyc")]
        return (info / "INSTALLER").is_file() and bool(files) and all(file.exists() for file in files)
    return False


def forget_half_installed(site: Path) -> None:
    """Removes the metadata of broken packages, which pip would otherwise take for installed."""
    broken = [info for info in site.glob("*.dist-info") if not _is_whole(info)]
    for folder in (*broken, *site.glob("~*")):  # pip marks what it is about to replace with a tilde
        shutil.rmtree(folder, ignore_errors=True)


def _ensure_pip(site: Path) -> None:
    if not any(site.glob("pip-*.dist-info")):
        shutil.rmtree(site / "pip", ignore_errors=True)
        subprocess.run([sys.executable, "-m", "ensurepip", "--default-pip"], check=True)
        invalidate_caches()


def _count_unpacked(site: Path) -> None:
    """Reports the packages unpacked so far. pip says nothing meanwhile, which for torch is a minute."""
    before = set(site.glob("*.dist-info/INSTALLER"))
    count = 0
    while True:
        time.sleep(_COUNT_S)
        with suppress(OSError):
            if (now := len(set(site.glob("*.dist-info/INSTALLER")) - before)) != count:
                count = now
                sys.stdout.write(f"Unpacked {count}\n")


def _run_pip(arguments: list[str]) -> int:
    version = tuple(map(int, re.findall(r"\d+", metadata.version("pip"))[:2]))
    bar = "raw" if version >= _FIRST_PIP_WITH_RAW_PROGRESS else "off"
    sys.argv = ["pip", "install", "--no-input", "--disable-pip-version-check", "--progress-bar", bar, *arguments]
    try:
        runpy.run_module("pip", run_name="__main__", alter_sys=True)
    except SystemExit as ending:
        return 1 if ending.code else 0
    return 0


def install(name: str, prefix: Path, site: Path) -> int:
    is_stage = name in environment.STAGES
    begun = prefix / "install-begun"
    with locked(environment.LOCK):
        if is_stage and environment.has(name):  # another launch was quicker
            return 0
        if begun.exists():
            forget_half_installed(site)
        begun.touch()
        if is_stage:
            done = environment.stamp(name)
            for outdated in set(prefix.glob("installed*")) - set(prefix.glob(f"installed*{done.name[-12:]}")):
                outdated.unlink()
        _ensure_pip(site)
        if status := _run_pip(pip_arguments(name)):
            return status
        if is_stage:
            done.touch()
        begun.unlink()
    return 0


if __name__ == "__main__":
    packages = Path(sysconfig.get_path("purelib"))
    sys.path.pop(0)  # the clone, whose egg-info pip would take for an install
    threading.Thread(target=_count_unpacked, args=(packages,), daemon=True).start()
    sys.exit(install(sys.argv[1], Path(sys.prefix), packages))
