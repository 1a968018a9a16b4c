"""The GGUF models that are on this machine already."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from draftscope.app.errors import BadInputError
from draftscope.app.models.folders import files_under
from draftscope.app.models.format import LocalModel
from draftscope.app.models.gguf.files import check_writes_text, open_files, part_names
from draftscope.app.models.gguf.heads import head_kind
from draftscope.app.models.gguf.names import is_gguf_name, local_path
from draftscope.app.models.gguf.ollama_manifest import read_manifest
from draftscope.app.models.gguf.stores import lm_studio_folders, ollama_manifests
from draftscope.app.models.hub.snapshots import hub_snapshots, llama_cpp_folder


def _usable(name: str, path: Path) -> Iterator[LocalModel]:
    """Yields the model or head in this file. A projector, a cut file or a model that lacks a part yields nothing."""
    with suppress(BadInputError, OSError):
        files = open_files(path)
        kind = head_kind(files)
        if kind is None:
            check_writes_text(files)
        yield LocalModel(name, str(path), "gguf", files.bytes, files.header.quantization, kind.name if kind else "")


def models_in(folder: Path) -> list[LocalModel]:
    paths = (path for path in files_under(folder) if is_gguf_name(path.name) and part_names(path.name)[0] == path.name)
    return [model for path in paths for model in _usable(str(path), path)]


def _from_hub() -> Iterator[LocalModel]:
    for repo, snapshot in hub_snapshots():
        for model in models_in(snapshot):
            names = (f"{repo}:{model.quantization}", f"{repo}:{Path(model.path).relative_to(snapshot).as_posix()}")
            yield replace(
                model, name=next((name for name in names if local_path(name) == Path(model.path)), model.name)
            )


def _from_ollama() -> Iterator[LocalModel]:
    for name, manifest in ollama_manifests().items():
        with suppress(BadInputError):
            yield from _usable(name, read_manifest(name, manifest).weights)


def stored_models() -> list[LocalModel]:
    return [
        *_from_hub(),
        *(model for folder in (llama_cpp_folder(), *lm_studio_folders()) for model in models_in(folder)),
        *_from_ollama(),
    ]
