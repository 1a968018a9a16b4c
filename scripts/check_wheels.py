"""Checks that every dependency has a wheel on each system and Python that the launcher accepts, and adds up sizes.

python -m scripts.check_wheels

It needs `pip install uv`. pip's own `download --platform` evaluates environment markers for the machine that it runs
on, and fetches whole wheels. uv evaluates them for the target, and reads only metadata.
"""

import os
import subprocess
import sys
import tomllib

from draftscope.app.installing.environment import ROOT
from draftscope.app.installing.installer import window_requirements
from draftscope.app.installing.pythons import VERSIONS
from draftscope.app.installing.systems import OLDEST_GLIBC, OLDEST_MACOS, dotted

_WINDOW_LIMIT_MB = 200
_PLATFORMS = {
    "win_amd64": "x86_64-pc-windows-msvc",
    f"macosx_{OLDEST_MACOS[0]}_{OLDEST_MACOS[1]}_arm64": "aarch64-apple-darwin",
    **{
        f"manylinux_{major}_{minor}_{processor}": f"{processor}-manylinux_{major}_{minor}"
        for processor, (major, minor) in OLDEST_GLIBC.items()
    },
}


def megabytes(requirements: list[str], platform: str, python: tuple[int, int]) -> float:
    """Raises a LookupError with uv's reason, if any of these or of their own dependencies has no wheel."""
    command = [sys.executable, "-m", "uv", "pip", "compile", "-", "--quiet", "--constraint", "constraints.txt"]
    command += ["--only-binary", ":all:", "--format", "pylock.toml"]
    command += ["--python-platform", platform, "--python-version", dotted(python)]
    variables = dict(os.environ) | {"MACOSX_DEPLOYMENT_TARGET": dotted(OLDEST_MACOS)}
    result = subprocess.run(
        command, input="\n".join(requirements), cwd=ROOT, env=variables, capture_output=True, encoding="utf-8"
    )
    if result.returncode:
        raise LookupError(result.stderr.strip())
    packages = tomllib.loads(result.stdout)["packages"]
    return float(sum(max(wheel["size"] for wheel in package["wheels"]) for package in packages) / 1e6)


def main() -> int:
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    stages = (["pip", *window_requirements(dependencies)], ["pip", *dependencies])
    failed = False
    for name, platform in _PLATFORMS.items():
        for python in VERSIONS:
            try:
                window, everything = (megabytes(stage, platform, python) for stage in stages)
                outcome = f"{window:.0f} MB for the window, {everything:,.0f} MB in all"
                failed |= window > _WINDOW_LIMIT_MB
            except LookupError as error:
                outcome = str(error)
                failed = True
            print(f"{name}, Python {dotted(python)}: {outcome}", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
