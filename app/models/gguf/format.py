"""GGUF, the format of llama.cpp, Ollama and LM Studio."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from draftscope.app.analysis.forecast.shapes import Shape
from draftscope.app.analysis.labels import short_name
from draftscope.app.decoding.model import Vocabulary
from draftscope.app.drafters.kind import DrafterKind
from draftscope.app.errors import BadInputError
from draftscope.app.models.format import Format, LocalModel, Spelling
from draftscope.app.models.gguf import finding, names
from draftscope.app.models.gguf.files import check_writes_text
from draftscope.app.models.gguf.header import read_header
from draftscope.app.models.gguf.heads import head_kind
from draftscope.app.models.gguf.opening import open_header, open_local
from draftscope.app.models.gguf.shape import gguf_shape, model_name
from draftscope.app.progress import Monitor

_ADDED_KINDS = (2, 3, 4, 5)  # unknown, control, user-defined and unused tokens


@lru_cache(maxsize=4)
def _read_spelling(path: Path, changed: int) -> Spelling:
    header = read_header(path)
    added = {token for token, kind in enumerate(header.items("tokenizer.ggml.token_type")) if kind in _ADDED_KINDS}
    return Spelling(dict(enumerate(header.items("tokenizer.ggml.tokens"))), added)


class Gguf(Format):
    label = "GGUF"

    def opens(self, name: str) -> bool:
        return names.opens(name)

    def location(self, name: str) -> Path | None:
        model = open_local(name)
        return model.files.header.path if model else None

    def is_local(self, name: str) -> bool:
        with suppress(BadInputError):
            return names.local_path(name) is not None
        return True  # loading will say what is wrong with it, and download nothing

    def stored_bytes(self, name: str) -> int:
        model = open_local(name)
        return model.files.bytes if model else 0

    def missing_bytes(self, name: str, monitor: Monitor) -> int:
        return names.download_size(name, monitor)

    def learned_kind(self, name: str, monitor: Monitor) -> None:
        """Gives None, because opening a learned drafter's file refuses it."""
        open_local(name)

    def shape(self, name: str, monitor: Monitor) -> Shape | DrafterKind:
        files = names.headers(name, monitor)
        if kind := head_kind(files):
            return kind
        check_writes_text(files)
        is_named = names.is_gguf_name(files.header.path.name)  # Ollama's files have only a digest
        return gguf_shape(model_name(files.header) if is_named else short_name(name), files)

    def tokenizer(self, name: str, monitor: Monitor) -> tuple[Vocabulary, frozenset[int]]:
        from draftscope.app.models.gguf.tokenizer.vocabulary import open_vocabulary  # slow to import

        if (model := open_header(name, monitor)) is None:
            raise BadInputError(f"{name} isn't on this machine.")
        vocabulary, end_tokens, _ = open_vocabulary(name, model)
        return vocabulary, end_tokens

    def identity(self, model: LocalModel) -> str:
        """Ollama's models share their weights' file, and differ by their other layers."""
        return super().identity(model) if names.is_gguf_name(model.path) else model.name

    def spelling(self, location: Path) -> Spelling:
        return _read_spelling(location, location.stat().st_mtime_ns)

    def stored_models(self) -> list[LocalModel]:
        return finding.stored_models()

    def models_in(self, folder: Path) -> list[LocalModel]:
        return finding.models_in(folder)


GGUF = Gguf()
