"""Gathers training examples into shards on disk, so that a killed job loses one shard at most."""

import random
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path

from draftscope.app.errors import BadInputError
from draftscope.app.models.pytorch.loading import TorchModel
from draftscope.app.models.pytorch.network import Taps
from draftscope.app.settings.prompts import Prompt
from draftscope.app.settings.schema import Settings
from draftscope.app.storage.notices import notices
from draftscope.app.training import answers
from draftscope.app.training.examples import Example, StoredExample, Text, load_shard, save_shard
from draftscope.app.training.prompts import templated_prompts
from draftscope.app.training.schedule import Schedule
from draftscope.app.training.sources import Corpus, save_corpus

ANSWER_TOKENS = 128
_FIRST_BATCH = 16
_LARGEST_BATCH = 96
_BATCH_TOKENS = 40_000  # bounds the KV cache and the states of a batch of long prompts
_SHARD_SECONDS = 130


def _key(text: Text) -> int:
    return hash((text.answer_start, *text.ids))


def _batch(items: Iterator[Text], size: int) -> list[Text]:
    chosen: list[Text] = []
    for item in items:
        chosen.append(item)
        longest = max(len(each.ids) for each in chosen) + ANSWER_TOKENS
        if len(chosen) >= size or len(chosen) * longest >= _BATCH_TOKENS:
            break
    return chosen


class _Shards:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.examples: list[StoredExample] = []
        for path in sorted(folder.glob("shard-*.safetensors")):
            if (examples := load_shard(path)) is None:
                notices.warning("%s is damaged, so its examples are made again.", path)
                path.unlink()
            self.examples += examples or []

    def _path(self, number: int) -> Path:
        return self._folder / f"shard-{number:05}.safetensors"

    @property
    def next_number(self) -> int:
        return next(number for number in count() if not self._path(number).exists())

    def add(self, examples: Sequence[Example]) -> None:
        self.examples += save_shard(self._path(self.next_number), examples)

    def lacking(self, texts: Iterable[Text]) -> Iterator[Text]:
        held = Counter(_key(example.text) for example in self.examples)
        for text in texts:
            if held[key := _key(text)]:
                held[key] -= 1
            else:
                yield text


def _kept_texts(path: Path) -> Corpus | None:
    try:
        corpus = Corpus(path) if path.exists() else None
        return corpus if corpus and sum(1 for _ in corpus) else None  # reads every text, to find any damage
    except BadInputError:
        notices.warning("%s is damaged, so it is written again.", path)
        return None


class Gatherer:
    def __init__(self, target: TorchModel, taps: Taps, folder: Path, schedule: Schedule) -> None:
        self._target = target
        self._taps = taps
        self._schedule = schedule
        self._shards = _Shards(folder)
        self._tokens = sum(example.text.answer_length for example in self._shards.examples)

    def _report(self) -> None:
        self._schedule.report("Gathering text", f"{self._tokens:,} tokens")

    def _read(self, texts: Sequence[Text]) -> list[Example]:
        self._report()
        return answers.read(self._target, texts, self._taps)

    def _answer(self, prompts: Sequence[Prompt] | None, size: int) -> list[Example]:
        target = self._target
        examples = self._shards.examples
        chosen = _own_prompts(target, prompts, examples, size) if prompts else _fresh_prompts(target, examples, size)
        return answers.answer(target, chosen, ANSWER_TOKENS, self._shards.next_number, self._report, self._taps)

    def _restored(self, texts: Corpus) -> list[StoredExample]:
        """The examples of a kept corpus, in the same order, so that the same ones are held out."""
        lacking = self._shards.lacking(texts)
        while batch := _batch(lacking, _LARGEST_BATCH):
            self._shards.add(self._read(batch))
        stored = {_key(example.text): example for example in self._shards.examples}
        return [stored[_key(text)] for text in texts]

    def gather(
        self, corpus: Path, prompts: Sequence[Prompt] | None = None, texts: Iterable[Text] | None = None
    ) -> list[StoredExample]:
        """The examples: from `texts` if given, else from the target's answers to `prompts`, else to templated ones.

        Their token ids go into `corpus`, from which a later call rebuilds any shard that is lost.
        """
        shards = self._shards
        schedule = self._schedule
        size = _FIRST_BATCH
        if schedule.text_seconds is not None and (kept := _kept_texts(corpus)):
            return self._restored(kept)
        unread = None if texts is None else shards.lacking(texts)
        while not shards.examples or schedule.wants_text(self._tokens):
            started = time.monotonic()
            new = self._answer(prompts, size) if unread is None else self._read(_batch(unread, size))
            if not new:
                break
            shards.add(new)
            schedule.save()
            self._tokens += sum(example.text.answer_length for example in new)
            seconds = min(_SHARD_SECONDS, schedule.text_seconds_left())
            size = max(4, min(_LARGEST_BATCH, int(len(new) * seconds / max(1e-3, time.monotonic() - started))))
        save_corpus(corpus, (example.text for example in shards.examples))
        return shards.examples


def _own_prompts(
    target: TorchModel, prompts: Sequence[Prompt], examples: Sequence[StoredExample], size: int
) -> list[list[int]]:
    in_turn = (prompts[index % len(prompts)].applied_to(Settings()) for index in count(len(examples)))
    encoded = (target.encode_prompt(settings).ids for settings in in_turn)
    return [text.ids for text in _batch((Text(ids, len(ids)) for ids in encoded), size)]


def _fresh_prompts(target: TorchModel, examples: Sequence[StoredExample], size: int) -> list[list[int]]:
    recent = [target.vocabulary.decode(example.text.ids[example.text.answer_start :]) for example in examples[-600:]]
    prompts = templated_prompts(size, recent, random.Random(len(examples)))
    limit = target.context - 2
    return [target.vocabulary.encode_prompt(Settings(prompt=prompt)).ids[-limit:] for prompt in prompts]
