"""`draftscope train-mtp`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from app.cli.command import Command
from app.cli.console import ProgressLine, monitored
from app.cli.options import add_setting_flags
from app.settings.declaration import check_range
from app.settings.schema import DECLARED


def train_mtp(options: Namespace) -> None:
    check_range("minutes", options.minutes, 0.01, 100_000)
    if options.width is not None:
        check_range("width", options.width, 16, 16_384)
    with monitored(ProgressLine()) as monitor:
        from app.models.model import ModelSpec
        from app.training.job import TrainingJob, train_head
        from app.training.readme import card_text

        target = ModelSpec(options.target, options.device or "auto", options.kernels or "auto")
        job = TrainingJob(
            target, options.out, options.minutes, options.width, options.prompts, options.text, options.corpus
        )
        card = train_head(job, monitor)
    print(f"{card_text(card)}\nUse it with: draftscope run --target {options.target} --mtp-head {options.out}")


def _add_options(parser: ArgumentParser) -> None:
    add, source = parser.add_argument, parser.add_mutually_exclusive_group()
    add("--target", required=True, metavar="MODEL")
    add("--out", type=Path, required=True, metavar="DIR")
    add("--minutes", type=float, default=60, metavar="N", help="The whole time budget (default 60).")
    add("--width", type=int, metavar="N", help="Of the head; by default the target's, up to 1024.")
    source.add_argument("--prompts", type=Path, metavar="FILE", help="A prompt set for the target to answer.")
    source.add_argument("--text", type=Path, metavar="FILE", help="Plain text to learn from.")
    source.add_argument("--corpus", type=Path, metavar="FILE", help="The text.jsonl.xz of an earlier job.")
    add_setting_flags(parser, (DECLARED["device"], DECLARED["kernels"]))


COMMANDS = [Command("train-mtp", "Train an MTP head. Run it again to resume.", train_mtp, _add_options)]
