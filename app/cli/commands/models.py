"""`draftscope models`: the models that are on this machine already."""

import json
import sys
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from draftscope.app.analysis.labels import harmless
from draftscope.app.cli.command import Command
from draftscope.app.errors import BadInputError
from draftscope.app.models.format import LocalModel
from draftscope.app.models.matching import bundled_for, drafters_for, fits_in_memory
from draftscope.app.models.registry import local_models


def _add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--drafters-for", metavar="MODEL", help="List only those that can draft for this model.")
    parser.add_argument(
        "--folder", type=Path, action="append", default=[], metavar="DIR", help="Also search here. May be repeated."
    )
    parser.add_argument("--json", action="store_true", help="Print one object for each model.")


def _row(model: LocalModel) -> str:
    kind = f"{model.format} {model.quantization or model.drafter}"
    warning = "" if fits_in_memory(model) else "  (too large for the free memory)"
    return f"{model.bytes / 1e9:6.2f} GB  {kind:18} {harmless(model.name)}{warning}"


def models(options: Namespace) -> None:
    folders: list[Path] = [folder.expanduser() for folder in options.folder]
    if missing := [folder for folder in folders if not folder.is_dir()]:
        raise BadInputError(f"There is no folder {missing[0]}.")
    found = local_models(folders)
    if options.drafters_for is not None:
        target = options.drafters_for.strip()
        found = drafters_for(target, [*bundled_for(target), *found])
    for model in found:
        print(json.dumps(asdict(model) | {"fits_in_memory": fits_in_memory(model)}) if options.json else _row(model))
    if not found:
        advice = " The drafter `lookup` needs none." if options.drafters_for else ""
        print(f"No such model was found here. Add your own folders with --folder DIR.{advice}", file=sys.stderr)


COMMANDS = [Command("models", "List the models on this machine, or the drafters for one.", models, _add_options)]
