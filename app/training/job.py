"""`train-mtp` from start to finish: text, training, held-out figures, and the head with its card."""

import shutil
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
import safetensors.torch
import torch

from app.decoding.depth import FixedDepth
from app.decoding.loop import Limits, decode
from app.decoding.sampling import Sampler
from app.drafters.mtp.drafter import MtpDrafter
from app.drafters.neural import TreeShape
from app.errors import BadInputError, Cancelled, DraftscopeError
from app.models.model import ModelSpec
from app.models.pytorch.cached_model import CachedModel
from app.models.pytorch.heads.card import CARD_FILE, HEAD_FORMAT_VERSION, WEIGHTS_FILE, HeadCard, HeadShape, read_card
from app.models.pytorch.heads.trained import TrainedHead
from app.models.pytorch.loading import TorchModel, load_model, machine_description
from app.progress import Monitor
from app.settings.prompts import check_prompts, read_prompts
from app.settings.schema import Settings
from app.storage.files import destination, write_atomically
from app.storage.notices import notices
from app.trace import events
from app.trace.metrics import Totals
from app.trace.rounds import Round
from app.training.corpus import ANSWER_TOKENS, gather
from app.training.examples import StoredExample, Text
from app.training.module import default_shape
from app.training.readme import card_text
from app.training.schedule import Schedule
from app.training.sources import Corpus, checked, chunked, open_text
from app.training.trainer import Trainer

CORPUS_FILE = "text.jsonl.xz"
HELD_OUT_DEPTH = 6

_CHECKPOINT_SECONDS = 60
_MAX_EPOCHS = 12  # beyond this a head only learns its text by heart
_MAX_TOKENS = 10_000_000  # their ids are held in memory, at about 50 bytes each
_MIN_PROMPT_TOKENS = 16
_HELD_OUT_PROMPTS = 24


@dataclass(frozen=True)
class TrainingJob:
    target: ModelSpec
    out: Path
    minutes: float
    width: int | None = None
    prompts: Path | None = None
    text: Path | None = None
    corpus: Path | None = None

    @property
    def data(self) -> str:
        if self.prompts:
            return f"the target's own sampled answers to the prompts of {self.prompts.name}"
        source = self.text or self.corpus
        return f"the text of {source.name}" if source else "the target's own sampled answers to templated prompts"


def _started_card(out: Path, work: Path) -> HeadCard:
    try:
        return read_card(work)
    except BadInputError as error:
        with suppress(BadInputError):
            card = read_card(out)
            notices.warning("%s is damaged, so it is copied from the finished head.", work / CARD_FILE)
            write_atomically(work / CARD_FILE, msgspec.json.encode(card))
            return card
        raise BadInputError(
            f"{work / CARD_FILE} is damaged or too new, so the saved work can't be matched to a target. "
            f"Delete {work} to start again, or choose another folder."
        ) from error


def _claim_folder(job: TrainingJob, card: HeadCard) -> Path:
    work = job.out / "work"
    if (work / CARD_FILE).exists():
        started = _started_card(job.out, work)
        if (started.fingerprint, started.shape, started.data) != (card.fingerprint, card.shape, card.data):
            raise BadInputError(
                f"{job.out} holds a job for {started.target} (width {started.shape.width}, on {started.data}). "
                "Resume it with the same options, or choose another folder."
            )
    elif any((job.out / name).exists() for name in (CARD_FILE, WEIGHTS_FILE, "README.md")):
        raise BadInputError(f"{job.out} already holds a head or a README.md. Choose another folder.")
    else:
        try:
            work.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise DraftscopeError(f"Can't create {work}: {error.strerror}.") from error
        write_atomically(work / CARD_FILE, msgspec.json.encode(card))
    return work


def _opening(example: StoredExample) -> tuple[int, ...]:
    start = example.text.answer_start
    return tuple(example.text.ids[: start if start > 1 else _MIN_PROMPT_TOKENS])


def _split(examples: Sequence[StoredExample]) -> tuple[list[StoredExample], list[tuple[int, ...]]]:
    """Held out by prompt, since a prompt can have been answered more than once."""
    openings = list(dict.fromkeys(map(_opening, examples)))
    held_out = openings[1 :: max(10, len(openings) // _HELD_OUT_PROMPTS)][:_HELD_OUT_PROMPTS]
    return [each for each in examples if _opening(each) not in held_out and each.text.answer_length > 1], held_out


def _resumed_trainer(
    target: TorchModel, shape: HeadShape, examples: Sequence[StoredExample], checkpoint: Path, schedule: Schedule
) -> Trainer:
    trainer = Trainer(target, shape, examples)
    if checkpoint.exists():
        try:
            trainer.restore(checkpoint)
        except (MemoryError, torch.OutOfMemoryError, PermissionError):
            raise
        except Exception:  # unpickling damaged data can raise almost anything
            notices.warning("%s is damaged, so the training starts again from the text already gathered.", checkpoint)
            schedule.restart_training()
            return Trainer(target, shape, examples)
    return trainer


def _train(trainer: Trainer, checkpoint: Path, schedule: Schedule) -> None:
    saved = time.monotonic()
    try:
        while (fraction := max(schedule.training_fraction(), trainer.epochs / _MAX_EPOCHS)) < 1 or not trainer.steps:
            trainer.step(min(fraction, 0.99))
            schedule.report(f"Training: step {trainer.steps}, epoch {trainer.epochs:.1f}, {trainer.agreement:.0%} hits")
            if time.monotonic() - saved > _CHECKPOINT_SECONDS:
                trainer.save(checkpoint)
                schedule.save()
                saved = time.monotonic()
    except Cancelled:
        trainer.save(checkpoint)
        schedule.save()
        raise
    trainer.save(checkpoint)
    schedule.save()


@torch.inference_mode()
def _measure(
    target: TorchModel, head: TrainedHead, prompts: Sequence[Sequence[int]], schedule: Schedule
) -> tuple[int, Totals]:
    """Real greedy decoding, so the figures are what a user will see."""
    totals, done = Totals(), 0
    for prompt in prompts:
        if done and schedule.over:
            break
        schedule.report("Measuring the hit rate on held-out prompts")
        sampler, limits = Sampler(Settings()), Limits(target.end_tokens, len(prompt) + ANSWER_TOKENS, target.context)
        drafter, cached = MtpDrafter(head, sampler, TreeShape()), CachedModel(target.network, HELD_OUT_DEPTH)
        phases: list[events.Event] = list(decode(prompt, cached, drafter, sampler, FixedDepth(HELD_OUT_DEPTH), limits))
        for start in range(1, len(phases), 4):
            totals = totals.plus(Round._make(phases[start : start + 4]))
        done += 1
    return done, totals


def _affordable_tokens(work: Path, shape: HeadShape) -> int:
    """Their 16-bit states may fill half of the free disk."""
    room = shutil.disk_usage(work).free + sum(shard.stat().st_size for shard in work.glob("shard-*"))
    return min(_MAX_TOKENS, room // (4 * shape.hidden))


def train_head(job: TrainingJob, monitor: Monitor) -> HeadCard:
    for name in (WEIGHTS_FILE, CARD_FILE, "README.md"):
        destination(job.out / name)  # a read-only result is refused before the work, not after it
    prompts = read_prompts(job.prompts) if job.prompts else None
    blocks = open_text(job.text) if job.text else ()
    corpus = Corpus(job.corpus) if job.corpus else ()
    target = load_model(job.target, monitor)
    check_prompts(prompts or [], Settings(), target.encode_prompt, monitor)
    texts: Iterable[Text] | None = None
    if job.text:
        next(checked(chunked(blocks, target), job.text, target))
        texts = checked(chunked(blocks, target), job.text, target)
    elif job.corpus:
        for _ in checked(corpus, job.corpus, target):
            monitor.report("Checking the corpus")
        texts = corpus

    shape = default_shape(target.network.hidden_size, job.width)
    card = HeadCard(HEAD_FORMAT_VERSION, target.name, target.fingerprint(), shape, job.data)
    work = _claim_folder(job, card)
    checkpoint = work / "checkpoint.pt"
    token_limit = _affordable_tokens(work, shape)
    schedule = Schedule(work / "schedule.json", job.minutes, token_limit, monitor, has_trained=checkpoint.exists())
    examples = gather(target, work, job.out / CORPUS_FILE, schedule, prompts, texts)
    schedule.start_training()

    training, held_out = _split(examples)
    if not training:
        raise DraftscopeError(f"{target.name} ended every answer at once, so there is no text to train on.")
    trainer = _resumed_trainer(target, shape, training, checkpoint, schedule)
    _train(trainer, checkpoint, schedule)
    text_seconds, weights = schedule.text_seconds or 0.0, trainer.weights()
    training_seconds = schedule.spent - text_seconds
    measured, totals = _measure(target, TrainedHead("", shape, weights, target, int8=False), held_out, schedule)

    card = msgspec.structs.replace(
        card,
        training_tokens=sum(example.text.answer_length for example in training),
        text_minutes=round(text_seconds / 60, 1),
        training_minutes=round(training_seconds / 60, 1),
        machine=machine_description(target.device),
        held_out_prompts=measured,
        held_out_judged=tuple(depth.reached for depth in totals.by_depth),
        held_out_accepted=tuple(depth.accepted for depth in totals.by_depth),
    )
    write_atomically(job.out / WEIGHTS_FILE, safetensors.torch.save(weights))
    write_atomically(job.out / CARD_FILE, msgspec.json.format(msgspec.json.encode(card)) + b"\n")
    write_atomically(job.out / "README.md", card_text(card).encode())
    return card
