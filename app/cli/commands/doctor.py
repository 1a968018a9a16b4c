"""`draftscope doctor`: the app and the machine that it is on."""

import platform
from argparse import ArgumentParser, Namespace

import psutil

from app import VERSION
from app.cli.command import Command
from app.cli.console import ProgressLine, monitored
from app.cli.qt_libraries import library_problem, window_problem
from app.models.registry import BACKENDS, local_models
from app.settings.presets import default_preset
from app.storage.log import log_path
from app.storage.measurements import forget_all
from app.storage.paths import cache_folder


def _version(package: str) -> str:
    from importlib import metadata  # slow to import, and the window would wait for it

    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "not installed"


def doctor(options: Namespace) -> None:
    if options.reprobe:
        forget_all()
    packages = ("torch", "transformers", "numba", "PySide6-Essentials", "pyqtgraph")
    rows = {"draftscope": VERSION, "python": f"{platform.python_version()} on {platform.platform()}"}
    rows |= {package: _version(package) for package in packages}
    with monitored(ProgressLine()) as monitor:
        for backend in BACKENDS:
            rows |= backend.report(monitor)
    memory = psutil.virtual_memory()
    rows |= {
        "free memory": (
            f"{memory.available / 1e9:.1f} of {memory.total / 1e9:.1f} GB; default preset: {default_preset().name}"
        ),
        "downloaded models": ", ".join(model.name for model in local_models()) or "none",
        "cache folder": str(cache_folder()),
        "log file": str(log_path()) + ("" if log_path().is_file() else " (nothing logged yet)"),
        "system libraries": library_problem(x11=True) or "none missing",
        "window": window_problem() or "can open",
    }
    for name, value in rows.items():
        print(f"{name:19} {value}")


def _add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--reprobe", action="store_true", help="Forget this machine's remembered timings first.")


COMMANDS = [Command("doctor", "Report versions, device, kernels, memory and missing libraries.", doctor, _add_options)]
