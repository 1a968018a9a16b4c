"""Opens a GGUF model by its name and file, and refuses what the headers rule out. None of it needs llama.cpp."""

from dataclasses import dataclass
from pathlib import Path

from draftscope.app.errors import BadInputError
from draftscope.app.models.gguf import names
from draftscope.app.models.gguf.files import ModelFiles, check_writes_text, open_files
from draftscope.app.models.gguf.header import read_header
from draftscope.app.models.gguf.heads import check_is_no_head
from draftscope.app.models.gguf.ollama_layouts import layout_notes, ollama_only_reason
from draftscope.app.models.gguf.ollama_manifest import OllamaModel, served_by_ollama
from draftscope.app.progress import Downloads, Monitor
from draftscope.app.templates.template import ChatTemplate


@dataclass(frozen=True)
class GgufModel:
    """All that a name stands for."""

    files: ModelFiles
    ollama: OllamaModel | None
    notes: tuple[str, ...]

    @property
    def adapters(self) -> tuple[str, ...]:
        return tuple(map(str, self.ollama.adapters)) if self.ollama else ()

    @property
    def stops(self) -> tuple[str, ...]:
        return self.ollama.stops if self.ollama else ()

    def chat_template(self, own: ChatTemplate | None) -> ChatTemplate | None:
        return self.ollama.chat_template(own) if self.ollama else own


def _check_adapter(name: str, path: Path, files: ModelFiles) -> None:
    try:
        header = read_header(path)
    except BadInputError as error:
        raise BadInputError(f"Can't apply the adapter of {name}. {error}") from error
    if header.text("adapter.type") != "lora" or header.architecture != files.header.architecture:
        raise BadInputError(f"Can't apply the adapter of {name}: {path} isn't a LoRA for {files.header.architecture}.")


def _opened(name: str, files: ModelFiles) -> GgufModel:
    ollama = names.ollama_model(name)
    check_is_no_head(files)
    check_writes_text(files)
    if reason := ollama_only_reason(files):
        raise BadInputError(
            f"{name} is in Ollama's own layout, which llama.cpp can't load: {reason}. Choose a GGUF file of the model "
            f"from the hub, or run it in Ollama: {served_by_ollama(ollama.name if ollama else 'NAME')}"
        )
    notes = layout_notes(files)
    if ollama:
        for adapter in ollama.adapters:
            _check_adapter(name, adapter, files)
        notes += ollama.notes
        notes += [f"This is Ollama's {ollama.name}."] if name != ollama.name else []
    return GgufModel(files, ollama, tuple(notes))


def open_model(name: str, path: Path) -> GgufModel:
    return _opened(name, open_files(path))


def open_local(name: str) -> GgufModel | None:
    """None if it would have to be downloaded."""
    path = names.local_path(name)
    return open_model(name, path) if path else None


def open_header(name: str, monitor: Monitor) -> GgufModel | None:
    """Like `open_local`, but streams the header of a file on the hub, unless the monitor allows no network."""
    if monitor.downloads is Downloads.NONE:
        return open_local(name)
    return _opened(name, names.headers(name, monitor))
