"""`train` from start to finish: text, training, held-out figures, and the head with its card."""

import shutil
import time
from collections.abc import Iterable, Iterator, Sequence
from importlib import import_module
from pathlib import Path

import msgspec
import torch

from draftscope.app.drafters.registry import DRAFTERS
from draftscope.app.engine.assembly import Loaded
from draftscope.app.errors import Cancelled, DraftscopeError
from draftscope.app.models.learned.card import HEAD_FORMAT_VERSION, HeadCard
from draftscope.app.models.pytorch.loading import TorchModel, load_model
from draftscope.app.progress import Monitor
from draftscope.app.settings.prompts import check_prompts, read_prompts
from draftscope.app.settings.schema import Settings
from draftscope.app.storage.files import destination, write_atomically
from draftscope.app.storage.notices import notices
from draftscope.app.training import held_out
from draftscope.app.training.corpus import Gatherer
from draftscope.app.training.curves import TrainingPoint, read_curves, save_curves
from draftscope.app.training.examples import StoredExample, Text
from draftscope.app.training.precision import for_wide_batches
from draftscope.app.training.readme import card_text
from draftscope.app.training.recipe import Recipe
from draftscope.app.training.request import TrainingJob
from draftscope.app.training.schedule import Schedule
from draftscope.app.training.sources import Corpus, checked, chunked, open_text
from draftscope.app.training.trainer import Trainer
from draftscope.app.training.work_folder import README_FILE, claim_folder

CORPUS_FILE = "text.jsonl.xz"

_CHECKPOINT_SECONDS = 60
_MAX_EPOCHS = 12  # beyond this a head only learns its text by heart
_MAX_TOKENS = 10_000_000  # their ids are held in memory, at about 50 bytes each


def _resumed_trainer(
    target: TorchModel, recipe: Recipe, examples: Sequence[StoredExample], checkpoint: Path, schedule: Schedule
) -> Trainer:
    trainer = Trainer(target, recipe, examples)
    if checkpoint.exists():
        try:
            trainer.restore(checkpoint)
        except (MemoryError, torch.OutOfMemoryError, PermissionError):
            raise
        except Exception:  # unpickling damaged data can raise almost anything
            notices.warning("%s is damaged, so the training starts again from the text already gathered.", checkpoint)
            schedule.restart_training()
            return Trainer(target, recipe, examples)
    return trainer


def _train(trainer: Trainer, out: Path, checkpoint: Path, schedule: Schedule) -> Iterator[TrainingPoint]:
    points = [point for point in read_curves(out) if point.step <= trainer.steps]
    saved = time.monotonic()

    def save() -> None:
        trainer.save(checkpoint)
        schedule.save()
        save_curves(out, points)

    try:
        while (fraction := max(schedule.training_fraction(), trainer.epochs / _MAX_EPOCHS)) < 1 or not trainer.steps:
            points.append(trainer.step(min(fraction, 0.99)))
            yield points[-1]
            schedule.report(
                "Training", f"step {trainer.steps}, epoch {trainer.epochs:.1f}, {trainer.agreement:.0%} hits"
            )
            if time.monotonic() - saved > _CHECKPOINT_SECONDS:
                save()
                saved = time.monotonic()
    except Cancelled:
        save()
        raise
    save()


def _affordable_tokens(work: Path, recipe: Recipe) -> int:
    """How many tokens can be gathered. Their 16-bit states may fill half of the free disk."""
    room = shutil.disk_usage(work).free + sum(shard.stat().st_size for shard in work.glob("shard-*"))
    return min(_MAX_TOKENS, room // (4 * recipe.shape.hidden * (len(recipe.taps) + 1)))


def _measured(
    card: HeadCard, loaded: Loaded, prompts: Sequence[held_out.Opening], schedule: Schedule, monitor: Monitor
) -> HeadCard:
    runs = []
    for prompt in prompts:
        schedule.report("Measuring the hit rate on held-out prompts")
        runs.append(held_out.decoded(loaded, prompt, monitor))
        if schedule.over:
            break
    return held_out.with_hit_rates(card, runs)


def training_steps(job: TrainingJob, monitor: Monitor) -> Iterator[TrainingPoint | HeadCard]:
    """Yields a point of the curves for each step, and last the finished head's card."""
    job.check()
    new_recipe: type[Recipe] = import_module(f"draftscope.app.training.{DRAFTERS[job.kind].recipe}").RECIPE
    for name in (*new_recipe.files, README_FILE):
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

    recipe = new_recipe(target, job.width)
    card = HeadCard(HEAD_FORMAT_VERSION, target.name, target.fingerprint(), recipe.shape, job.data, kind=job.kind)
    work = claim_folder(job.out, card, recipe)
    checkpoint = work / "checkpoint.pt"
    token_limit = _affordable_tokens(work, recipe)
    schedule = Schedule(work / "schedule.json", job.minutes, token_limit, monitor, has_trained=checkpoint.exists())
    examples = Gatherer(for_wide_batches(target, monitor), recipe.taps, work, schedule).gather(
        job.out / CORPUS_FILE, prompts, texts
    )
    schedule.start_training()

    training, kept_out = held_out.split(examples)
    if not training:
        raise DraftscopeError(f"{target.name} ended every answer at once, so there is no text to train on.")
    trainer = _resumed_trainer(target, recipe, training, checkpoint, schedule)
    yield from _train(trainer, job.out, checkpoint, schedule)
    text_seconds = schedule.text_seconds or 0.0
    card = msgspec.structs.replace(
        card,
        training_tokens=sum(example.text.answer_length for example in training),
        text_minutes=round(text_seconds / 60, 1),
        training_minutes=round((schedule.spent - text_seconds) / 60, 1),
        machine=target.machine,
    )
    recipe.write(job.out, trainer.module, trainer.frequent, card)
    card = _measured(card, held_out.load_finished(job, target, monitor), kept_out, schedule, monitor)
    recipe.write(job.out, trainer.module, trainer.frequent, card)
    write_atomically(job.out / README_FILE, card_text(card).encode())
    yield card


def train_head(job: TrainingJob, monitor: Monitor) -> HeadCard:
    *_, card = training_steps(job, monitor)
    assert isinstance(card, HeadCard)
    return card
