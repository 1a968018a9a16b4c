"""Checks that our GGUF tokenizer gives llama.cpp's ids, pieces and end tokens.

    python -m scripts.check_tokenizers PATH/TO/llama.cpp/models [MODEL.gguf ...]

The folder holds llama.cpp's vocabulary test files. Each is run on its own cases, if it has any. Then it and each
further file are compared with llama-cpp-python on seeded random text. So is every pre-tokenizer that we take, on a
vocabulary made to show each cut between words, and so is the class of every character.
"""

import argparse
import random
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, product
from pathlib import Path
from typing import Any

import gguf

from draftscope.app.decoding.model import Vocabulary
from draftscope.app.errors import BadInputError
from draftscope.app.models.gguf.files import ModelFiles
from draftscope.app.models.gguf.header import read_header
from draftscope.app.models.gguf.opening import GgufModel
from draftscope.app.models.gguf.tokenizer.pre_tokenizers import PRE_TOKENIZERS
from draftscope.app.models.gguf.tokenizer.vocabulary import open_vocabulary, unsupported_reason
from draftscope.app.models.hub.tokenizer import ALPHABET
from draftscope.app.models.llamacpp.messages import Loading

_BETWEEN_CASES = "\n__ggml_vocab_test__\n"
_BY_CHARACTER = ("qwen35", "deepseek-coder", "deepseek-llm")  # between them, these use every class of characters
_SPACES = " \t\n\r\v\f\x1c\x85\xa0\u1680\u2003\u200b\u2028\u202f\u3000\ufeff"
_WORDS = "the The THE don't I'LL we'Re 's 'D 'ſ camelCase HTTPServer naïve ÉCOLE a/b 3.14 1,000 ... => <b> </s> \0 ▁"  # noqa: RUF001
# First and last code points: ASCII, Latin, marks, Greek and Cyrillic, Hebrew and Arabic, the Indic scripts and Thai,
# punctuation and symbols, kana, Han, Hangul, surrogates, full-width forms, emoji, and then anything.
_BLOCKS = (
    *((0, 0x7F), (0x21, 0x7E), (0x30, 0x39), (0x61, 0x7A), (0x80, 0x24F), (0x300, 0x36F), (0x370, 0x52F)),
    *((0x590, 0x6FF), (0x900, 0xE7F), (0x2000, 0x2BFF), (0x3000, 0x30FF), (0x4E00, 0x9FFF), (0xAC00, 0xD7FF)),
    *((0xD800, 0xDFFF), (0xFF00, 0xFFFF), (0x1F300, 0x1FAFF), (0, 0x1FFFF), (0, sys.maxunicode)),
)


def _stretch(rng: random.Random, tokens: Sequence[str]) -> str:
    match rng.randrange(6):
        case 0:
            return "".join(rng.choices(_SPACES[: rng.choice((1, 4, len(_SPACES)))], k=rng.choice((1, 1, 2, 3, 20))))
        case 1:
            return rng.choice(("", " ")) + rng.choice(_WORDS.split())
        case 2:
            return rng.choice(tokens)[: rng.choice((None, None, -1))]
    first, last = rng.choice(_BLOCKS)
    return "".join(chr(rng.randint(first, last)) for _ in range(rng.randint(1, 7)))


def random_texts(vocabulary: Vocabulary, count: int, seed: int = 0) -> list[str]:
    """Many scripts, runs of white space, digits and the vocabulary's own tokens, whole and cut short."""
    rng = random.Random(seed)
    ids = [*rng.choices(sorted(vocabulary.added) or [0], k=300), *rng.choices(range(vocabulary.size), k=600)]
    tokens = [vocabulary.piece(token).decode(errors="replace") for token in ids]
    return ["", *("".join(_stretch(rng, tokens) for _ in range(rng.randint(1, 16))) for _ in range(count - 1))]


def write_vocabulary(path: Path, **fields: Any) -> Path:
    """A file without weights. The fields are those of `tokenizer.ggml`, unless their names have a dot."""
    writer = gguf.GGUFWriter(path, "llama")
    for name, value in fields.items():
        kind = gguf.GGUFValueType.UINT32 if type(value) is int else gguf.GGUFValueType.get_type(value)
        writer.add_key_value(name if "." in name else f"tokenizer.ggml.{name}", value, kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return path


def open_ours(path: Path) -> tuple[Vocabulary, frozenset[int]]:
    vocabulary, ends, _ = open_vocabulary(path.name, GgufModel(ModelFiles([read_header(path)]), None, ()))
    return vocabulary, ends


def differences(path: Path, texts: Iterable[str]) -> Iterator[str]:
    """Where we differ from llama.cpp, in the facts of the file's tokens or the ids of these texts."""
    from draftscope.app.models.llamacpp.child.weights import LlamaWeights, llama  # tests may lack llama.cpp

    theirs = LlamaWeights(lambda fraction: None)
    theirs.load([str(path)], Loading(vocabulary_only=True))
    tokens = theirs.tokens()
    ours, ends = open_ours(path)
    facts = {
        "pieces": (list(map(ours.piece, range(ours.size))), tokens.pieces),
        "special tokens": (ours.special, tokens.special),
        "added tokens": (ours.added, tokens.added),
        "end tokens": (ends, tokens.ends),
        "first token": (ours.tokenizer.bos_token_id, tokens.first if tokens.first >= 0 else None),
        "last token": (ours.tokenizer.eos_token_id, tokens.last if tokens.last >= 0 else None),
    }
    yield from (f"its {fact}" for fact, (mine, expected) in facts.items() if mine != expected)
    for number, text in enumerate(texts):
        framed = number % 2 == 0
        if ours.tokenizer.encode(text, framed) != theirs.encode(text, framed):
            yield ascii(text[:200])
    llama.llama_model_free(theirs._model)


def _report(subject: str, found: Iterable[str]) -> bool:
    wrong = list(found)
    print(f"{subject}: {f'{len(wrong):,} DIFFER' if wrong else 'all match'}", *wrong[:5], sep="\n    ", flush=True)
    return not wrong


def _check_cases(path: Path) -> bool:
    inputs, outputs = (Path(f"{path}.{ending}") for ending in ("inp", "out"))
    if not inputs.is_file():
        return True
    texts = inputs.read_bytes().decode().removesuffix(_BETWEEN_CASES).split(_BETWEEN_CASES)
    expected = [list(map(int, line.split())) for line in outputs.read_bytes().splitlines()]
    ours, _ = open_ours(path)
    wrong = (ascii(text) for text, ids in zip(texts, expected, strict=True) if ours.encode(text) != ids)
    return _report(f"{path.name}, llama.cpp's {len(texts)} cases", wrong)


def _check_file(path: Path, count: int) -> bool:
    if reason := unsupported_reason(read_header(path)):
        print(f"{path.name} is left to llama.cpp: {reason}")
        return True
    texts = random_texts(open_ours(path)[0], count)
    cases_match = _check_cases(path)
    return _report(f"{path.name}, its tokens and {count:,} random texts", differences(path, texts)) and cases_match


def pairs_across_characters(lasts: Iterable[int], firsts: Iterable[int]) -> list[tuple[str, str]]:
    """The last byte of a character with the first of the next, as byte-level letters in a seeded order."""
    letters = {byte: letter for letter, byte in ALPHABET.items()}
    pairs = [(letters[last], letters[first]) for last, first in product(lasts, firsts)]
    random.Random(0).shuffle(pairs)
    return pairs


def telltale_fields(pairs: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """A byte-level vocabulary that merges these pairs of letters, and has a few words that no merge makes.

    A real one hides most cuts between words, since it has no merges across them.
    """
    merges = [f"{left} {right}" for left, right in pairs]
    tokens = [*ALPHABET, *(merge.replace(" ", "") for merge in merges), "the", "Ġthe", "123"]
    return {"model": "gpt2", "tokens": tokens, "merges": merges}


def _every_character() -> Iterator[str]:
    """Each between a letter, a digit and a full stop, so that its class decides the cuts."""
    planes = [*range(0x40000), *range(0xE0000, 0xE1000)]  # the others are empty or private
    for start, end in pairwise(range(0, len(planes) + 1, 256)):
        yield "".join(chr(point).join("\xe9\u0663\u3002\xe9") for point in planes[start:end])


def _check_pre_tokenizers(folder: Path, count: int) -> Iterator[bool]:
    pairs = pairs_across_characters(range(0xC0), [*range(0x80), *range(0xC2, 0xF5)])
    rows: dict[Any, list[str]] = {}
    for name, row in PRE_TOKENIZERS.items():
        rows.setdefault(row, []).append(name)
    for names in rows.values():
        paths = [write_vocabulary(folder / f"{name}.gguf", pre=name, **telltale_fields(pairs)) for name in names]
        texts = random_texts(open_ours(paths[0])[0], count)
        found = (each for path in paths for each in differences(path, texts))
        yield _report(f"{', '.join(names)}, {count:,} random texts each", found)
        if names[0] in _BY_CHARACTER:
            yield _report(f"{names[0]}, every character", differences(paths[0], _every_character()))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="the folder with ggml-vocab-*.gguf")
    parser.add_argument("files", type=Path, nargs="*", help="further GGUF files")
    parser.add_argument("--texts", type=int, default=1000, help="random texts for each file and pre-tokenizer")
    options = parser.parse_args()
    vocabularies = sorted(options.folder.glob("ggml-vocab-*.gguf"))
    if not vocabularies:
        parser.error(f"{options.folder} holds no ggml-vocab-*.gguf")
    try:
        passed = [_check_file(path, options.texts) for path in (*vocabularies, *options.files)]
    except BadInputError as error:
        parser.error(str(error))
    with tempfile.TemporaryDirectory() as folder:
        passed += _check_pre_tokenizers(Path(folder), options.texts)
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
