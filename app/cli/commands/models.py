"""`draftscope models`: the models that are on this machine already."""

import json
import sys
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from draftscope.app.analysis.labels import harmless
from draftscope.app.cli.command import Command
from draftscope.app.errors import BadInputError
from draftscope.app.models.folders import folders_around
from draftscope.app.models.format import LocalModel
from draftscope.app.models.matching import (
    bundled_for,
    drafters_for,
    fits_in_memory,
    too_slow_reason,
    unsupported_reason,
)
from draftscope.app.models.registry import local_models


def _add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--drafters-for", metavar="MODEL", help="List only those that can draft for this model.")
    parser.add_argument(
        "--folder", type=Path, action="append", default=[], metavar="DIR", help="Also search here. May be repeated."
    )
    parser.add_argument("--json", action="store_true", help="Print one object for each model.")


def _warning(model: LocalModel, target: str | None) -> str:
    return (too_slow_reason(target, model) if target else unsupported_reason(model.name)) or ""


def _row(model: LocalModel, warning: str) -> str:
    kind = " ".join(filter(None, (model.format, model.quantization, model.drafter)))
    warning = warning or ("" if fits_in_memory(model) else "too large for the free memory")
    return harmless(f"{model.bytes / 1e9:6.2f} GB  {kind:18} {model.name}{warning and f'  ({warning})'}")


def models(options: Namespace) -> None:
    folders: list[Path] = [folder.expanduser() for folder in options.folder]
    if missing := [folder for folder in folders if not folder.is_dir()]:
        raise BadInputError(f"There is no folder {missing[0]}.")
    target = None if options.drafters_for is None else options.drafters_for.strip()
    found = local_models([*folders, *folders_around(target or "")])
    if target is not None:
        found = drafters_for(target, [*bundled_for(target), *found])
    for model in found:
        warning = _warning(model, target)
        fields = asdict(model) | {"fits_in_memory": fits_in_memory(model), "warning": warning}
        print(json.dumps(fields) if options.json else _row(model, warning))
    if not found:
        advice = " The drafter `lookup` needs none." if options.drafters_for else ""
        print(f"No such model was found here. Add your own folders with --folder DIR.{advice}", file=sys.stderr)


COMMANDS = [Command("models", "List the models on this machine, or the drafters for one.", models, _add_options)]
