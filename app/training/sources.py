"""A user's text or an earlier job's corpus, turned into tokens only as far as the job gets."""

import lzma
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from draftscope.app.decoding.model import Model
from draftscope.app.errors import BadInputError, first_line
from draftscope.app.storage.files import MEGABYTE, TextBlocks, replacing, text_blocks
from draftscope.app.training.examples import Text

MAX_TEXT_BYTES = 200 * MEGABYTE  # of a text file, and of a corpus once unpacked

_MAX_LINE_BYTES = 8 * MEGABYTE
_CHUNK_TOKENS = 256
_MIN_CHUNK_TOKENS = 4
_LINE = re.compile(rb"\S[^\n]*")
_UP_TO_LAST_WORD = re.compile(r".*\S(?= )", re.DOTALL)


def open_text(path: Path) -> TextBlocks:
    blocks = text_blocks(path, MAX_TEXT_BYTES, "text file")
    for _ in blocks:  # a file that isn't text is refused now, not an hour into the job
        pass
    return blocks


def _between_words(blocks: Iterable[str]) -> Iterator[str]:
    """Moves each cut back to a space, where tokenizers split anyway."""
    rest = ""
    for block in blocks:
        cut = words.end() if (words := _UP_TO_LAST_WORD.match(block)) else len(block)
        yield rest + block[:cut]
        rest = block[cut:]
    yield rest


def chunked(blocks: Iterable[str], target: Model) -> Iterator[Text]:
    ids = list[int]()
    size = min(_CHUNK_TOKENS, target.context)
    for block in filter(None, _between_words(blocks)):
        ids += target.vocabulary.encode(block)
        whole = len(ids) - len(ids) % size
        yield from (Text(ids[start : start + size], 1) for start in range(0, whole, size))
        ids = ids[whole:]
    if len(ids) >= _MIN_CHUNK_TOKENS:
        yield Text(ids, 1)


def save_corpus(path: Path, texts: Iterable[Text]) -> None:
    """Writes the texts' ids, which are small enough to keep. The hidden states can be computed from them again."""
    with replacing(path, private=True) as file, lzma.open(file, "wb") as packed:
        for text in texts:
            packed.write(msgspec.json.encode(text) + b"\n")


class Corpus:
    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            with lzma.open(path) as file:
                self._data = file.read(MAX_TEXT_BYTES + 1)
        except (OSError, EOFError, lzma.LZMAError) as error:
            raise BadInputError(f"Can't read the corpus {path}: {first_line(error)}.") from error
        if len(self._data) > MAX_TEXT_BYTES:
            raise BadInputError(
                f"The corpus {path} unpacks to more than the limit of {MAX_TEXT_BYTES / MEGABYTE:g} MB."
            )

    def __iter__(self) -> Iterator[Text]:
        decoder = msgspec.json.Decoder(Text)
        for number, line in enumerate(_LINE.finditer(self._data), 1):
            problem = f"Can't read the corpus {self._path}: text {number}"
            if line.end() - line.start() > _MAX_LINE_BYTES:
                raise BadInputError(f"{problem} is longer than {_MAX_LINE_BYTES / MEGABYTE:g} MB.")
            try:
                yield decoder.decode(line[0])
            except (msgspec.DecodeError, RecursionError) as error:
                raise BadInputError(f"{problem} is damaged ({first_line(error)}).") from error


def checked(texts: Iterable[Text], path: Path, target: Model) -> Iterator[Text]:
    number = 0
    for number, text in enumerate(texts, 1):
        if not 1 <= text.answer_start < len(text.ids):
            raise BadInputError(f"{path}: text {number} has no answer to learn from.")
        if len(text.ids) > target.context:
            raise BadInputError(
                f"{path}: text {number} has {len(text.ids):,} tokens, "
                f"and {target.name} has a context of {target.context:,}."
            )
        if min(text.ids) < 0 or max(text.ids) >= target.vocabulary_size:
            raise BadInputError(f"{path}: text {number} was made with another tokenizer than that of {target.name}.")
        yield text
    if not number:
        raise BadInputError(f"{path} is too short to train on.")
