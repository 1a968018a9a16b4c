"""The header of a GGUF file.

The picker and the plan need it before anything is installed, and the `gguf` package takes seconds over a file's tokens.
"""

import mmap
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from draftscope.app.errors import BadInputError
from draftscope.app.models.gguf.tensors import TYPE_NAMES, StoredTensor

MAGIC = b"GGUF"

_VERSIONS = (2, 3)
_SCALARS = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
_STRING = 8
_ARRAY = 9
_LENGTH = struct.Struct("<Q")
_MAX_ITEMS = 1 << 22  # of any list; the largest vocabularies have a tenth of that
_MAX_STRING_BYTES = 1 << 26
_MAX_DIMENSIONS = 4
_ALIGNMENT = 32
_MAX_STREAMED_BYTES = 1 << 25  # the largest tokenizers take half of that
_DAMAGE = (struct.error, ValueError, KeyError, OverflowError)
# llama.cpp's `llama_ftype`, in order; a dash stands for one that it has dropped.
_FILE_TYPES = """
    F32 F16 Q4_0 Q4_1 - - - Q8_0 Q5_0 Q5_1 Q2_K Q3_K_S Q3_K_M Q3_K_L Q4_K_S Q4_K_M Q5_K_S Q5_K_M Q6_K IQ2_XXS
    IQ2_XS Q2_K_S IQ3_XS IQ3_XXS IQ1_S IQ4_NL IQ3_S IQ3_M IQ2_S IQ2_M IQ4_XS IQ1_M BF16 - - - TQ1_0 TQ2_0 MXFP4_MOE
    NVFP4 Q1_0 Q2_0 F8_E4M3
"""
_QUANTIZATIONS = {number: name for number, name in enumerate(_FILE_TYPES.split()) if name != "-"}


class UnsupportedError(Exception):
    """Holds a clause that says why only llama.cpp can run a file."""


def cut_short(name: str) -> BadInputError:
    return BadInputError(f"{name} is damaged or cut short. Download or convert it again.")


class _Array(NamedTuple):
    """The place of an array in the header, which is read only when it is asked for."""

    kind: int
    length: int
    offset: int


class _Reader:
    def __init__(self, data: mmap.mmap | bytes, offset: int) -> None:
        self._data = data
        self.offset = offset

    def numbers(self, code: str, count: int = 1) -> tuple[Any, ...]:
        values = struct.unpack_from(f"<{count}{code}", self._data, self.offset)
        self.offset += count * struct.calcsize(f"<{code}")
        return values

    def count(self, code: str = "Q", limit: int = _MAX_ITEMS) -> int:
        number: int = self.numbers(code)[0]
        if number > limit:
            raise ValueError("a count is out of range")
        return number

    def string(self) -> str:
        size = self.count(limit=_MAX_STRING_BYTES)
        self.offset += size
        return self._data[self.offset - size : self.offset].decode(errors="replace")

    def value(self) -> Any:
        kind = self.count("I")
        if kind != _ARRAY:
            return self.string() if kind == _STRING else self.numbers(_SCALARS[kind])[0]
        array = _Array(self.count("I"), self.count(), self.offset)
        if array.kind == _STRING:
            offset = self.offset
            data = self._data
            unpack = _LENGTH.unpack_from
            for _ in range(array.length):
                offset += _LENGTH.size + unpack(data, offset)[0]
            self.offset = offset
        else:
            self.offset += array.length * struct.calcsize(f"<{_SCALARS[array.kind]}")
        return array


@dataclass(frozen=True)
class GgufHeader:
    path: Path
    fields: dict[str, Any]
    shapes: dict[str, tuple[int, ...]]  # of its tensors, each with the length of a row first
    sizes: dict[str, int]  # of its tensors, in bytes with their padding
    held: bytes = b""  # the file's beginning, if the file isn't on this machine
    tensors: dict[str, StoredTensor] = field(default_factory=dict)
    data: range = range(0)  # the bytes of the file that are left for its tensors

    def text(self, key: str) -> str:
        value = self.fields.get(key)
        return value if isinstance(value, str) else ""

    def number(self, key: str) -> int:
        value = self.fields.get(key)
        return value if isinstance(value, int) else 0

    def of_architecture(self, key: str) -> int:
        return self.number(f"{self.architecture}.{key}")

    def length(self, key: str) -> int:
        array = self.fields.get(key)
        return array.length if isinstance(array, _Array) else 0

    @contextmanager
    def _data(self) -> Iterator[mmap.mmap | bytes]:
        if self.held:
            yield self.held
            return
        with self.path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            yield data

    def strings(self, key: str) -> list[bytes]:
        """A list of strings as they are stored, or nothing if the field is no such list."""
        array = self.fields.get(key)
        if not isinstance(array, _Array) or array.kind != _STRING:
            return []
        found = []
        end = array.offset
        with self._data() as data:
            try:
                for _ in range(array.length):
                    start = end + _LENGTH.size
                    end = start + _LENGTH.unpack_from(data, end)[0]
                    found.append(data[start:end])
            except (struct.error, OverflowError) as error:
                raise cut_short(str(self.path)) from error
        return found

    def items(self, key: str) -> list[Any]:
        array = self.fields.get(key)
        if not isinstance(array, _Array):
            return []
        if array.kind == _STRING:
            return [each.decode(errors="replace") for each in self.strings(key)]
        with self._data() as data:
            try:
                return list(_Reader(data, array.offset).numbers(_SCALARS[array.kind], array.length))
            except (struct.error, ValueError) as error:
                raise cut_short(str(self.path)) from error

    @property
    def architecture(self) -> str:
        return self.text("general.architecture")

    @property
    def quantization(self) -> str:
        known = "general.file_type" in self.fields
        return _QUANTIZATIONS.get(self.number("general.file_type"), "") if known else ""

    def check_whole(self) -> None:
        """Refuses a file whose tensors don't follow one another to within its end. Their types must be countable."""
        position = end = self.data.start
        for tensor in self.tensors.values():
            if tensor.start != position or not tensor.has_whole_blocks:
                raise cut_short(str(self.path))
            end = position + tensor.bytes
            position = _aligned(end, self.fields)
        if self.tensors and end > self.data.stop:
            raise cut_short(str(self.path))


def _aligned(offset: int, fields: dict[str, Any]) -> int:
    alignment = fields.get("general.alignment", _ALIGNMENT)
    if not isinstance(alignment, int) or alignment.bit_count() != 1 or alignment < 0:
        raise ValueError("the alignment is no power of two")
    return offset + -offset % alignment


def _parse(path: Path, data: mmap.mmap | bytes, size: int) -> GgufHeader:
    reader = _Reader(data, len(MAGIC))
    [version] = reader.numbers("I")
    if version not in _VERSIONS:
        raise BadInputError(f"{path} is in version {version} of GGUF, and only 2 and 3 can be read. Convert it again.")
    tensor_count = reader.count()
    field_count = reader.count()
    fields = {reader.string(): reader.value() for _ in range(field_count)}
    shapes = {}
    types = {}
    starts = {}
    for _ in range(tensor_count):
        name = reader.string()
        shapes[name] = reader.numbers("Q", reader.count("I", _MAX_DIMENSIONS))
        [number] = reader.numbers("I")
        types[name] = TYPE_NAMES.get(number, str(number))
        [starts[name]] = reader.numbers("Q")
    first = _aligned(reader.offset, fields)
    end = size - first
    if starts and max(starts.values()) >= end:  # a cut within the last tensor is left for the back end to find
        raise cut_short(str(path))
    ends = dict(pairwise([*sorted(starts.values()), end]))
    sizes = {name: ends[start] - start for name, start in starts.items()}
    tensors = {name: StoredTensor(path, types[name], shapes[name], first + start) for name, start in starts.items()}
    held = data if isinstance(data, bytes) else b""
    return GgufHeader(path, fields, shapes, sizes, held, tensors, range(first, size))


def _check_magic(path: Path, start: bytes) -> None:
    if not start.startswith(MAGIC):
        raise BadInputError(f"{path} isn't a GGUF file{_likeness(start)}.")


@lru_cache(maxsize=512)
def _read(path: Path, size: int, changed: int) -> GgufHeader:
    with path.open("rb") as file:
        _check_magic(path, file.read(64))
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            try:
                return _parse(path, data, len(data))
            except _DAMAGE as error:
                raise cut_short(str(path)) from error


def streamed_header(path: Path, chunks: Iterable[bytes], size: int) -> GgufHeader:
    """The header of a file that is elsewhere. No chunk is asked for after the one in which it ends."""
    held = b""
    for chunk in chunks:
        held += chunk
        _check_magic(path, held[:64])
        with suppress(*_DAMAGE):
            return _parse(path, held, size)
        if len(held) > _MAX_STREAMED_BYTES:
            break
    raise cut_short(str(path))


def _likeness(start: bytes) -> str:
    if not start:
        return ": it is empty"
    if start.startswith(b"version https://git-lfs"):
        return ", only Git LFS's pointer to one. Run `git lfs pull`"
    if start.lstrip().startswith(b"<"):
        return " but a web page. Download the file itself"
    if start[:4] in (b"lmgg", b"fmgg", b"tjgg"):
        return ": it is in GGML, the format that llama.cpp read before. Convert the model again"
    return ": it doesn't start as one"


def read_header(path: Path) -> GgufHeader:
    try:
        if not path.is_file():
            raise BadInputError(f"There is no file {path}.")
        status = path.stat()
        return _read(path, status.st_size, status.st_mtime_ns)
    except OSError as error:
        raise BadInputError(f"Can't read {path}: {error.strerror}.") from error
