"""Sets up all that is missing, then opens the app or runs the tests.

python3 scripts/launch.py [ARGUMENTS OF draftscope]
python3 scripts/launch.py test [ARGUMENTS OF pytest]
"""

import hashlib
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
IN_PARALLEL = ["--numprocesses=logical", "--maxprocesses=4", "--dist=loadgroup"]


def install_system_libraries() -> None:
    sys.path.insert(0, str(ROOT))
    from app.cli.qt_libraries import missing_packages

    missing = missing_packages(x11=True)
    if not missing or not shutil.which("apt-get"):
        return  # the app names what is missing when it starts
    sudo = [] if os.geteuid() == 0 else ["sudo"]
    if not sudo or (sys.stdin.isatty() and shutil.which("sudo")):
        print(f"Installing what Qt needs: {' '.join(missing)}", file=sys.stderr)
        subprocess.run([*sudo, "apt-get", "update", "-qq"], check=False, stdout=sys.stderr)
        subprocess.run(
            [*sudo, "apt-get", "install", "-y", "-qq", *missing, "fonts-dejavu-core"], check=False, stdout=sys.stderr
        )


def install_packages(extras: str) -> None:
    wanted = hashlib.sha256(b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt")))
    stamp = ENVIRONMENT / f"installed{extras}-{wanted.hexdigest()[:12]}"
    if stamp.exists():
        return
    compiling = " The tests need llama.cpp, and compiling it takes about ten more." if extras else ""
    print(f"Installing into {ENVIRONMENT}. This takes a few minutes, once.{compiling}", file=sys.stderr)
    if not (PYTHON.exists() and any(PYTHON.parent.glob("pip*"))):
        venv.create(ENVIRONMENT, with_pip=True)
    command = [str(PYTHON), "-m", "pip", "install", "--quiet", "-c", "constraints.txt", "-e", f".{extras}"]
    if subprocess.run(command, cwd=ROOT, check=False, stdout=sys.stderr).returncode:
        sys.exit("The packages couldn't be installed; pip's message is above.")
    stamp.touch()


def main(arguments: list[str]) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036 (this runs before anything has checked the version)
        sys.exit("Draftscope needs Python 3.11 or newer.")
    testing = arguments[:1] == ["test"]
    install_system_libraries()
    install_packages("[test]" if testing else "")
    pytest = ["-m", "pytest", *(arguments[1:] or IN_PARALLEL)]
    command = [str(PYTHON), *(pytest if testing else [str(ROOT / "main.py"), *arguments])]
    if testing:
        os.chdir(ROOT)
    if os.name == "posix":
        os.execv(PYTHON, command)  # so that Ctrl-C reaches only the app
    return subprocess.call(command)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
