"""`draftscope export-head`: an EAGLE-3 head in the whole standard layout, for llama.cpp and vLLM."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from draftscope.app.cli.command import Command
from draftscope.app.cli.console import ProgressLine, monitored
from draftscope.app.drafters.eagle3 import EAGLE3
from draftscope.app.errors import BadInputError
from draftscope.app.models.hub.format import SAFETENSORS
from draftscope.app.models.learned.finding import bundled_drafters
from draftscope.app.models.registry import format_of


def _usual_target() -> str:
    targets = (config.trained_for for config in bundled_drafters().values() if config.kind == EAGLE3)
    return next(targets, "")


def _export(options: Namespace) -> None:
    name = (options.target or ("" if options.draft_model else _usual_target())).strip()
    out = options.out.expanduser()
    if not name or format_of(name) is not SAFETENSORS:
        raise BadInputError("Give the head's target with --target, as a hub name or a folder with safetensors weights.")
    with monitored(ProgressLine()) as monitor:
        from draftscope.app.training.export import export_head

        target_folder = export_head(name, options.draft_model.strip(), out, monitor)
    print(
        f"Wrote {out}\nvLLM takes this folder. For llama.cpp, convert it:\n"
        f'  python convert_hf_to_gguf.py "{out}" --target-model-dir "{target_folder}" --outfile eagle3.gguf'
    )


def _add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="DIR", help="A new folder.")
    add("--target", metavar="MODEL", help="The head's target; by default that of the bundled head.")
    add("--draft-model", default="", metavar="MODEL", help="The EAGLE-3 head, unless one is bundled for the target.")


COMMANDS = [Command("export-head", "Write an EAGLE-3 head whole, for llama.cpp or vLLM.", _export, _add_options)]
