"""Training text with the target's hidden states, and the two files that store it."""

import lzma
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import safetensors.torch
import torch
from torch import Tensor

from app.errors import BadInputError, first_line
from app.storage.files import write_atomically


class Text(msgspec.Struct, frozen=True):
    ids: list[int]
    answer_start: int  # the head learns to guess only from here on


@dataclass(frozen=True)
class Example:
    text: Text
    states: Tensor  # [len(ids) - 1, hidden]: state i is the one from which the target chose token i + 1

    @property
    def answer_length(self) -> int:
        return len(self.text.ids) - self.text.answer_start


def save_shard(path: Path, examples: Sequence[Example]) -> None:
    tensors = {
        "ids": torch.tensor([token for example in examples for token in example.text.ids]),
        "lengths": torch.tensor([len(example.text.ids) for example in examples]),
        "answer_starts": torch.tensor([example.text.answer_start for example in examples]),
        "states": torch.cat([example.states for example in examples]),
    }
    write_atomically(path, safetensors.torch.save(tensors))


def load_shard(path: Path) -> list[Example]:
    tensors = safetensors.torch.load_file(path)
    lengths = tensors["lengths"].tolist()
    ids, states = tensors["ids"].split(lengths), tensors["states"].split([length - 1 for length in lengths])
    starts = tensors["answer_starts"].tolist()
    return [Example(Text(ids[index].tolist(), start), states[index]) for index, start in enumerate(starts)]


def save_corpus(path: Path, texts: Sequence[Text]) -> None:
    """Ids alone are small enough to keep, and the hidden states can be computed from them again."""
    write_atomically(path, lzma.compress(msgspec.json.Encoder().encode_lines(texts)))


def load_corpus(path: Path) -> list[Text]:
    try:
        return msgspec.json.Decoder(Text).decode_lines(lzma.decompress(path.read_bytes()))
    except (OSError, lzma.LZMAError, msgspec.DecodeError) as error:
        raise BadInputError(f"Can't read the corpus {path}: {first_line(error)}.") from error
