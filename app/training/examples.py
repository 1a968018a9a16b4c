"""Training text with the target's hidden states. The states stay on disk, in shards, until a step needs them."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

import msgspec
import safetensors.torch
import torch
from torch import Tensor

from draftscope.app.storage.files import write_atomically

_TENSORS = ("ids", "lengths", "answer_starts", "states")


class Text(msgspec.Struct, frozen=True):
    ids: list[int]
    answer_start: int  # the head learns to guess only from here on

    @property
    def answer_length(self) -> int:
        return len(self.ids) - self.answer_start


@dataclass(frozen=True)
class Example:
    text: Text
    states: Tensor  # row i has the tapped states and the final one from which the target chose token i + 1


@dataclass(frozen=True)
class StoredExample:
    text: Text
    shard: Path
    first_state: int

    def load(self) -> Example:
        with safetensors.safe_open(self.shard, "pt") as file:
            states = file.get_slice("states")[self.first_state : self.first_state + len(self.text.ids) - 1]
        return Example(self.text, states.clone())  # a view would keep the whole shard mapped


def _checksum(tensors: dict[str, Tensor]) -> str:
    return " ".join(f"{zlib.crc32(tensors[name].numpy().data):08x}" for name in _TENSORS)


def _stored(texts: Sequence[Text], shard: Path) -> list[StoredExample]:
    starts = accumulate((len(text.ids) - 1 for text in texts), initial=0)
    return [StoredExample(text, shard, start) for text, start in zip(texts, starts, strict=False)]


def save_shard(path: Path, examples: Sequence[Example]) -> list[StoredExample]:
    tensors = {
        "ids": torch.tensor([token for example in examples for token in example.text.ids]),
        "lengths": torch.tensor([len(example.text.ids) for example in examples]),
        "answer_starts": torch.tensor([example.text.answer_start for example in examples]),
        "states": torch.cat([example.states for example in examples]),
    }
    write_atomically(path, safetensors.torch.save(tensors, {"crc32": _checksum(tensors)}))
    return _stored([example.text for example in examples], path)


def load_shard(path: Path) -> list[StoredExample] | None:
    """A shard's examples, or None if it is damaged. A shard from version 0.1.0 has no checksum."""
    try:
        with safetensors.safe_open(path, "pt", backend="pread") as file:
            tensors = {name: file.get_tensor(name) for name in _TENSORS}
            checksum = (file.metadata() or {}).get("crc32")
        ids = tensors["ids"].split(tensors["lengths"].tolist())
        starts = tensors["answer_starts"].tolist()
        texts = [Text(each.tolist(), start) for each, start in zip(ids, starts, strict=True)]
    except (safetensors.SafetensorError, RuntimeError, ValueError):
        return None
    return _stored(texts, path) if checksum in (None, _checksum(tensors)) else None
