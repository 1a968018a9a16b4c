"""Gathers training examples into shards on disk, so that a killed job loses one shard at most."""

import random
import time
from collections.abc import Sequence
from pathlib import Path

from app.models.pytorch.loading import TorchModel
from app.training import answers
from app.training.examples import Example, Text, load_shard, save_shard
from app.training.prompts import templated_prompts
from app.training.schedule import Schedule

ANSWER_TOKENS = 128
_FIRST_BATCH = 16
_LARGEST_BATCH = 96
_SHARD_SECONDS = 130


def gather(
    target: TorchModel,
    folder: Path,
    schedule: Schedule,
    prompts: Sequence[list[int]] | None = None,
    texts: Sequence[Text] | None = None,
) -> list[Example]:
    """From `texts` if given, else from the target's answers to `prompts`, else to templated ones."""
    shards = sorted(folder.glob("shard-*.safetensors"))
    examples = [example for shard in shards for example in load_shard(shard)]
    number, batch = len(shards), _FIRST_BATCH
    tokens = sum(example.answer_length for example in examples)

    def report() -> None:
        schedule.report(f"Gathering text: {tokens:,} tokens")

    while not examples or schedule.wants_text(tokens):
        started = time.monotonic()
        if texts is not None:
            report()
            new = [answers.read(target, text) for text in texts[len(examples) : len(examples) + batch]]
        elif prompts is not None:
            chosen = [prompts[index % len(prompts)] for index in range(len(examples), len(examples) + batch)]
            new = answers.answer(target, chosen, ANSWER_TOKENS, number, report)
        else:
            new = answers.answer(target, _fresh_prompts(target, examples, batch), ANSWER_TOKENS, number, report)
        if not new:
            break
        save_shard(folder / f"shard-{number:05}.safetensors", new)
        schedule.save()
        examples += new
        tokens += sum(example.answer_length for example in new)
        number += 1
        seconds = min(_SHARD_SECONDS, schedule.text_seconds_left())
        batch = max(4, min(_LARGEST_BATCH, int(batch * seconds / (time.monotonic() - started))))
    return examples


def _fresh_prompts(target: TorchModel, examples: Sequence[Example], count: int) -> list[list[int]]:
    recent = [target.vocabulary.decode(example.text.ids[example.text.answer_start :]) for example in examples[-600:]]
    prompts = templated_prompts(count, recent, random.Random(len(examples)))
    limit = target.context - 2
    return [target.vocabulary.encode_prompt([{"role": "user", "content": prompt}])[-limit:] for prompt in prompts]
