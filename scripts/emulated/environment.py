"""A Python for another platform, with the pinned libraries, put together by this machine's own tools."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
HOME = Path(os.environ.get("DRAFTSCOPE_EMULATED") or Path.home() / ".cache" / "draftscope-emulated")


def require(programs: Sequence[str], packages: str) -> None:
    if missing := [program for program in programs if not shutil.which(program)]:
        sys.exit(f"This needs {', '.join(missing)}. Run: sudo apt-get install --no-install-recommends {packages}")


def once(marker: Path, version: str, step: Callable[[], object]) -> None:
    """Skips a step that has run to its end, so that an interrupted set-up goes on where it was."""
    if not marker.is_file() or marker.read_text() != version:
        step()
        marker.write_text(version)


def create_python(prefix: Path, platform: str, version: str, *others: str) -> None:
    if not shutil.which("micromamba"):
        sys.exit("This needs micromamba, which fetches a Python for another platform: https://mamba.readthedocs.io")
    shutil.rmtree(prefix, ignore_errors=True)
    command = ["micromamba", "create", "--quiet", "--yes", "--no-pyc", "--always-copy", "--channel", "conda-forge"]
    subprocess.run([*command, "--platform", platform, "--prefix", prefix, f"python={version}", *others], check=True)


def pins(without: str) -> list[str]:
    """constraints.txt, less the libraries whose names match."""
    lines = (line.partition(";")[0].strip() for line in (ROOT / "constraints.txt").read_text().splitlines())
    return [line for line in lines if "==" in line and not re.match(f"#|{without}", line, re.IGNORECASE)]


def install(requirements: Sequence[str], target: Path, version: str, platforms: Sequence[str]) -> None:
    """Installs wheels without their dependencies, because pip would work those out for this machine's platform."""
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--upgrade", "--no-deps", "--no-compile"]
    command += ["--only-binary=:all:", f"--python-version={version}", *(f"--platform={each}" for each in platforms)]
    subprocess.run([*command, "--target", target, *requirements], check=True)
