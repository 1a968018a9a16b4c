"""`draftscope train`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from draftscope.app.cli.command import Command
from draftscope.app.cli.console import ProgressLine, monitored
from draftscope.app.cli.options import add_setting_flags
from draftscope.app.decoding.model import ModelSpec
from draftscope.app.drafters.mtp import MTP
from draftscope.app.settings.declaration import check_range
from draftscope.app.settings.schema import DECLARED
from draftscope.app.training.request import HEAD_LABELS, MINUTES_LIMITS, TrainingJob


def train(options: Namespace) -> None:
    check_range("minutes", options.minutes, *MINUTES_LIMITS)
    target = ModelSpec(options.target, options.device or "auto", options.kernels or "auto")
    sources = (options.prompts, options.text, options.corpus)
    job = TrainingJob(target, options.out, options.minutes, options.width, *sources, kind=options.kind)
    job.check()
    with monitored(ProgressLine()) as monitor:
        from draftscope.app.training.job import train_head
        from draftscope.app.training.readme import card_text

        card = train_head(job, monitor)
    print(
        f"{card_text(card)}\nUse it with: draftscope run --target {options.target} --{job.setting.option} {options.out}"
    )


def _add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    source = parser.add_mutually_exclusive_group()
    add("--kind", choices=HEAD_LABELS, default=MTP, help=f"The kind of head (default {MTP}).")
    add("--target", required=True, metavar="MODEL")
    add("--out", type=Path, required=True, metavar="DIR")
    add("--minutes", type=float, default=60, metavar="N", help="The whole time budget (default 60).")
    add("--width", type=int, metavar="N", help="Of an MTP head; by default the target's, up to 1024.")
    source.add_argument(
        "--prompts", type=Path, metavar="FILE", help="A prompt set, or chats, for the target to answer."
    )
    source.add_argument("--text", type=Path, metavar="FILE", help="Plain text to learn from.")
    source.add_argument("--corpus", type=Path, metavar="FILE", help="The text.jsonl.xz of an earlier job.")
    add_setting_flags(parser, (DECLARED["device"], DECLARED["kernels"]))


COMMANDS = [Command("train", "Train an MTP or EAGLE-3 head. Run it again to resume.", train, _add_options)]
