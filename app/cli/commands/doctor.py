"""`draftscope doctor`: the app and the machine that it is on."""

import platform
from argparse import ArgumentParser, Namespace

import psutil

from draftscope.app import VERSION
from draftscope.app.analysis.labels import harmless
from draftscope.app.cli.command import Command
from draftscope.app.cli.console import ProgressLine, monitored
from draftscope.app.cli.options import add_setting_flags
from draftscope.app.cli.qt_libraries import library_problem, window_problem
from draftscope.app.models.registry import BACKENDS, backend_for, backends_for, choose_backend, local_models
from draftscope.app.progress import Monitor
from draftscope.app.settings.presets import default_preset
from draftscope.app.settings.schema import DECLARED
from draftscope.app.storage.log import log_path
from draftscope.app.storage.measurements import forget_all
from draftscope.app.storage.paths import cache_folder


def _version(package: str) -> str:
    from importlib import metadata  # slow to import, and the window would wait for it

    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "not installed"


def _backend_rows(target: str, monitor: Monitor) -> dict[str, str]:
    """Which back ends run a model that has no device check, from its header."""
    chosen = choose_backend(target, monitor=monitor).backend
    chosen.check(target, False, 0, monitor)
    lines = [f"{chosen.name}, with `auto`"]
    for other in (each for each in backends_for(target) if each is not chosen):
        reason = other.unsupported_reason(target, monitor)
        lines.append(f"not {other.name}, because {reason}" if reason else f"{other.name}, with --backend {other.name}")
    return {"target's back end": "\n".join(lines)}


def doctor(options: Namespace) -> None:
    chosen = [backend_for(options.target)] if options.target else BACKENDS.values()
    device_checks = [backend.check_device for backend in chosen if backend.check_device]
    if options.reprobe:
        forget_all()
    packages = ("torch", "transformers", "numba", "triton", "PySide6-Essentials", "pyqtgraph")
    rows = {"draftscope": VERSION, "python": f"{platform.python_version()} on {platform.platform()}"}
    rows |= {package: _version(package) for package in packages}
    with monitored(ProgressLine()) as monitor:
        if options.target and not device_checks:
            rows |= _backend_rows(options.target, monitor)
        for backend in BACKENDS.values():
            rows |= backend.report(monitor)
        for check_device in device_checks:
            rows |= check_device(options.target, options.kernels or "auto", monitor)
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
        print(f"{name:19}", harmless(value).replace("\n", "\n" + " " * 20))


def _add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--target", default="", metavar="MODEL", help="Check the device with this model, and not with a small one.")
    add_setting_flags(parser, [DECLARED["kernels"]])
    add("--reprobe", action="store_true", help="Forget this machine's remembered timings and checks first.")


COMMANDS = [Command("doctor", "Check the device, and print a report to paste into a bug.", doctor, _add_options)]
