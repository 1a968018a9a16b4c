"""What every kind of chat template does."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from draftscope.app.settings.messages import Conversation


class Rendered(NamedTuple):
    """A prompt, and what a run should say of it."""

    text: str
    thinking: bool | None = None  # None if the template has no switch for it
    notes: tuple[str, ...] = ()  # sentences, such as that the template has no place for the tools


class ChatTemplate(ABC):
    @abstractmethod
    def render(self, conversation: Conversation, thinking: bool | None) -> Rendered:
        """The prompt for the assistant's next turn, or BadInputError. A `thinking` of None means the default."""
