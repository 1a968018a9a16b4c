"""A way to store a model, and what its files tell before anything is loaded. Importing this needs no torch."""

import os
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from draftscope.app.analysis.forecast.shapes import Shape
from draftscope.app.decoding.model import Vocabulary
from draftscope.app.drafters.kind import DrafterKind
from draftscope.app.errors import BadInputError
from draftscope.app.progress import Monitor


@dataclass(frozen=True)
class LocalModel:
    """A model that was found on this machine."""

    name: str  # as --target takes it
    path: str
    format: str
    bytes: int
    quantization: str = ""
    drafter: str = ""  # the kind, for one that can only draft


@dataclass(frozen=True)
class Spelling:
    """As much of a `Vocabulary` as it takes to compare two."""

    entries: dict[int, str]
    added: set[int]

    @property
    def size(self) -> int:
        return len(self.entries)


class Format(ABC):
    """A file format. Several back ends may run one. Only the methods that take a monitor ask the hub."""

    label: str

    @abstractmethod
    def opens(self, name: str) -> bool:
        """Whether a model is in this format, by its name or path alone."""

    @abstractmethod
    def location(self, name: str) -> Path | None:
        """The model's file or folder, if any of it is on this machine."""

    @abstractmethod
    def is_local(self, name: str) -> bool:
        """Whether loading it needs no download."""

    @abstractmethod
    def stored_bytes(self, name: str) -> int:
        """The size of its weights on this machine."""

    @abstractmethod
    def missing_bytes(self, name: str, monitor: Monitor) -> int:
        """The size of the weights still to fetch. Fetches the small files, and refuses what can't be had."""

    @abstractmethod
    def learned_kind(self, name: str, monitor: Monitor) -> DrafterKind | None:
        """The learned drafter that these files hold, if they hold no ordinary model. May fetch the small files."""

    @abstractmethod
    def shape(self, name: str, monitor: Monitor) -> Shape | DrafterKind:
        """Its sizes for a forecast, or the kind of learned drafter that it is. May fetch a config or a header."""

    @abstractmethod
    def spelling(self, location: Path) -> Spelling | None:
        """Its tokens, if a file lists them."""

    @abstractmethod
    def stored_models(self) -> list[LocalModel]:
        """The models in the usual download folders."""

    @abstractmethod
    def models_in(self, folder: Path) -> list[LocalModel]: ...

    def tokenizer(self, name: str, monitor: Monitor) -> tuple[Vocabulary, frozenset[int]]:
        """Its vocabulary and the tokens that end a reply, without its weights. May fetch small files or a header."""
        raise BadInputError(f"The tokenizer of {name} can't be read without loading it.")

    def identity(self, model: LocalModel) -> str:
        """What is the same for a model that was found in two places."""
        return os.path.realpath(model.path)
