"""Draftscope's kernels on an emulated Arm processor. Each command first sets up whatever is missing.

    python -m scripts.emulated.arm [test [PYTEST ARGUMENTS]]    the kernel and decoder tests by default
    python -m scripts.emulated.arm python [ARGUMENTS]

QEMU runs one program, so a test that starts another Python can't run here.
"""

import compileall
import os
import re
import subprocess
import sys
from collections.abc import Sequence

from scripts.emulated.environment import HOME, ROOT, create_python, install, once, pins, require

# This machine's own version, so that the bytecode can be compiled without emulation.
_PYTHON_VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"
_PLATFORMS = [f"manylinux_2_{glibc}_aarch64" for glibc in range(17, 37)] + ["manylinux2014_aarch64"]
_TORCH = "torch==2.10.0"  # PyPI's later builds for Arm can't be imported without gigabytes of CUDA libraries
_NOT_INSTALLED = (
    "torch|nvidia|cuda|triton|llama.cpp.python|pyside|shiboken|pyqtgraph|qt|pytest-qt|playwright|openai"
    "|pip=|mypy|ruff|types-|import.linter|grimp|librt|ast.serialize"
)
_SELDOM_IMPORTED = re.compile(r"/(tests?|testing/_internal|onnx|pip|transformers/models/(?!auto|llama)\w+)/")
_TESTS = [
    "tests/app/kernels/test_blocks.py",
    "tests/app/models/pytorch/test_gguf.py",
    "tests/app/models/pytorch/test_vector_code.py",
    "tests/app/models/pytorch/test_kernels.py",
    "tests/app/decoding/test_loop.py",
]
# These train a head, time large matrices, or start a custom drafter's process.
_LEFT_OUT = "any_setting or wrong_typed_guess or probe_drops or end_token"

_QEMU = "qemu-aarch64-static"
_PROCESSOR = "neoverse-n1"
_C_LIBRARY = "/usr/aarch64-linux-gnu"
_PREFIX = HOME / "arm"
_PYTHON = _PREFIX / "python"
_LIBRARIES = _PYTHON / "lib" / f"python{_PYTHON_VERSION}" / "site-packages"


def _create_python() -> None:
    create_python(_PYTHON, "linux-aarch64", _PYTHON_VERSION, "libstdcxx", "libgomp")
    (_PREFIX / "libraries.done").unlink(missing_ok=True)


def _install_libraries(requirements: Sequence[str]) -> None:
    install(requirements, _LIBRARIES, _PYTHON_VERSION, _PLATFORMS)
    compileall.compile_dir(_LIBRARIES.parent, rx=_SELDOM_IMPORTED, quiet=2)


def set_up() -> None:
    require([_QEMU], "qemu-user-static libc6-arm64-cross")
    _PREFIX.mkdir(parents=True, exist_ok=True)
    requirements = [*pins(without=_NOT_INSTALLED), _TORCH]
    once(_PREFIX / "python.done", _PYTHON_VERSION, _create_python)
    once(_PREFIX / "libraries.done", " ".join(requirements), lambda: _install_libraries(requirements))


def main(arguments: list[str]) -> int:
    match arguments or ["test"]:
        case ["test", *options]:
            command = [
                "-m",
                "pytest",
                "-rfEs",
                "-p",
                "scripts.emulated.without_probe",
                *(options or ["-v", "-k", f"not ({_LEFT_OUT})", *_TESTS]),
            ]
        case ["python", *command]:
            pass
        case _:
            sys.exit(__doc__)
    set_up()
    environment = os.environ | {
        "NUMBA_CPU_NAME": _PROCESSOR,  # LLVM reads /proc/cpuinfo, which describes the real processor
        "NUMBA_CPU_FEATURES": "+neon,+dotprod",
        "NUMBA_CACHE_DIR": str(_PREFIX / "compiled"),
    }
    emulator = [_QEMU, "-cpu", _PROCESSOR, "-L", _C_LIBRARY, "-E", f"LD_LIBRARY_PATH={_PYTHON / 'lib'}"]
    return subprocess.call([*emulator, _PYTHON / "bin" / "python", *command], cwd=ROOT, env=environment)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
