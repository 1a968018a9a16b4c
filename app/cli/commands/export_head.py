"""`draftscope export-head`: an EAGLE-3 head in the whole standard layout, for llama.cpp and vLLM."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from draftscope.app.cli.command import Command
from draftscope.app.cli.console import ProgressLine, monitored
from draftscope.app.errors import BadInputError
from draftscope.app.models.gguf import names
from draftscope.app.models.hub.layout import EAGLE3
from draftscope.app.models.learned.finding import bundled_drafters


def _usual_target() -> str:
    targets = (config.trained_for for config in bundled_drafters().values() if config.kind == EAGLE3)
    return next(targets, "")


def export_head(options: Namespace) -> None:
    name = (options.target or ("" if options.draft_model else _usual_target())).strip()
    out = options.out.expanduser()
    if not name or names.opens(name):
        raise BadInputError("Give the head's target with --target, as a hub name or a folder with safetensors weights.")
    with monitored(ProgressLine()) as monitor:
        from draftscope.app.decoding.model import ModelSpec
        from draftscope.app.models.pytorch.heads.export import check_destination, export_eagle3
        from draftscope.app.models.pytorch.heads.finding import learned_folder
        from draftscope.app.models.pytorch.loading import load_model

        check_destination(out)
        target = load_model(ModelSpec(name, "cpu"), monitor)
        export_eagle3(learned_folder(EAGLE3, options.draft_model.strip(), target, monitor), target, out)
    print(
        f"Wrote {out}\nvLLM takes this folder. For llama.cpp, convert it:\n"
        f'  python convert_hf_to_gguf.py "{out}" --target-model-dir "{target.checkpoint.folder}" --outfile eagle3.gguf'
    )


def _add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="DIR", help="A new folder.")
    add("--target", metavar="MODEL", help="The head's target; by default that of the bundled head.")
    add("--draft-model", default="", metavar="MODEL", help="The EAGLE-3 head, unless one is bundled for the target.")


COMMANDS = [Command("export-head", "Write an EAGLE-3 head whole, for llama.cpp or vLLM.", export_head, _add_options)]
