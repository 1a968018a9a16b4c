"""What every back end gives: a loaded model and its tokenizer. Importing this needs no torch."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from draftscope.app.decoding.protocols import Target
from draftscope.app.errors import BadInputError
from draftscope.app.settings.effects import unswitched_notes
from draftscope.app.settings.schema import Settings
from draftscope.app.templates.template import ChatTemplate
from draftscope.app.trace.events import ModelInfo

NO_TEMPLATE_NOTE = "The model has no chat template, so it continues the bare text, without roles or a thinking switch."


@dataclass(frozen=True)
class ModelSpec:
    """A model to load, and how."""

    name: str
    device: str = "auto"
    kernels: str = "auto"
    int8: bool = False  # for drafters only
    backend: str = "auto"


class EncodedPrompt(NamedTuple):
    """A prompt's tokens, and what a run should say of them."""

    ids: list[int]
    thinking: bool | None = None
    notes: tuple[str, ...] = ()


class Vocabulary(ABC):
    """A model's tokenizer and chat template."""

    name: str
    size: int
    special: set[int]  # no part of the text
    added: set[int]  # on top of the trained vocabulary
    tokenizer: Any  # what a custom drafter is given, pickled to reach its process
    template: ChatTemplate | None = None

    @abstractmethod
    def encode(self, text: str) -> list[int]: ...

    def encode_whole(self, text: str, templated: bool) -> list[int]:
        """A whole prompt's tokens, with any that the model wants in front and a template hasn't written."""
        return self.encode(text)

    @abstractmethod
    def decode(self, tokens: Sequence[int]) -> str: ...

    @abstractmethod
    def piece(self, token: int) -> bytes: ...

    @property
    @abstractmethod
    def entries(self) -> dict[int, str]:
        """Each token as the tokenizer spells it."""

    def encode_prompt(self, settings: Settings) -> EncodedPrompt:
        if settings.raw or self.template is None:
            ids = self.encode_whole(settings.raw_prompt, templated=False)
            return EncodedPrompt(ids, None, () if settings.raw else (NO_TEMPLATE_NOTE,))
        text, thinking, notes = self.template.render(settings.conversation, settings.thinking_switch)
        notes += unswitched_notes(settings, thinking)
        return EncodedPrompt(self.encode_whole(text, templated=True), thinking, notes)

    def difference(self, other: "Vocabulary") -> str | None:
        """How the two disagree about what an id means, if they do. Extra added tokens don't count."""
        shared = self.entries.keys() & other.entries.keys()
        added = self.added & other.added
        clashes = sorted(token for token in shared - added if self.entries[token] != other.entries[token])
        if not clashes:
            return None
        token = clashes[0]
        return (
            f"they have {self.size:,} and {other.size:,} tokens, and {len(clashes):,} ids differ "
            f"(id {token} is {self.entries[token]!r} in one and {other.entries[token]!r} in the other)"
        )


@dataclass(frozen=True)
class Model(ABC):
    """Weights without state, so that several runs can share one load."""

    spec: ModelSpec
    vocabulary: Vocabulary
    info: ModelInfo
    end_tokens: frozenset[int]

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    @abstractmethod
    def vocabulary_size(self) -> int:
        """The rows of its output layer, which may be padded beyond the tokenizer's."""

    @property
    @abstractmethod
    def context(self) -> int: ...

    @property
    @abstractmethod
    def tree_unsupported_reason(self) -> str | None:
        """Why it can't check a tree of guesses, if it can't."""

    @property
    @abstractmethod
    def machine(self) -> str:
        """What it runs on, in words."""

    @abstractmethod
    def new_cache(
        self, rollback: int, between_chunks: Callable[[], None] = lambda: None, taps: tuple[int, ...] = ()
    ) -> Target:
        """The model with an empty KV cache, from which up to `rollback` tokens can be dropped after each pass.

        With `taps`, each hidden state comes after the inputs of those layers, side by side.
        """

    # What only some models can do, or need

    @property
    def has_cheap_rows(self) -> bool:
        """Whether a pass over a few tokens costs next to nothing more than a pass over one."""
        return False

    @property
    def takes_batches(self) -> bool:
        """Whether it has `new_batch`."""
        return False

    def new_batch(self, users: int, rollback: int, between_chunks: Callable[[], None] = lambda: None) -> Target:
        """A KV cache for timing, whose passes run the same chain of tokens for several users at once."""
        raise NotImplementedError

    @property
    def uses_torch_threads(self) -> bool:
        """Whether its passes run on torch's threads. If those of no model of a run do, they are kept out of its way."""
        return True

    @property
    def portable(self) -> bool:
        """Whether other engines read its format."""
        return True

    @property
    def alive(self) -> bool:
        """Whether it can still make passes, which it can't once the process that runs it has ended."""
        return True

    def stop_on(self, cancelled: threading.Event) -> None:  # noqa: B027
        """Watches this event. Once it is set, a pass that doesn't end soon is ended by force, if it can be."""

    def close(self) -> None:  # noqa: B027
        """Releases what garbage collection wouldn't."""

    def check_takes_trees(self) -> None:
        if reason := self.tree_unsupported_reason:
            raise BadInputError(f"{self.name} can't take a tree mask: {reason}. Set branches to 1.")

    def encode_prompt(self, settings: Settings) -> EncodedPrompt:
        prompt = self.vocabulary.encode_prompt(settings)
        ids = prompt.ids
        if not ids:
            raise BadInputError(f"The prompt comes to no tokens for {self.name}.")
        if len(ids) >= self.context:
            raise BadInputError(
                f"The prompt has {len(ids):,} tokens, and {self.name} has a context of {self.context:,}. Shorten it."
            )
        if max(ids) >= self.vocabulary_size:
            raise BadInputError(f"The prompt has token {max(ids)}, which the weights of {self.name} don't cover.")
        return prompt
