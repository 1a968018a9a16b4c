"""Gathers a reply's parts into the message that a next turn sends back."""

from dataclasses import dataclass, field

from draftscope.app.servers.reply_parts import CallPart, Content, Part, Reasoning
from draftscope.app.settings.messages import Message, ToolCall


@dataclass
class _Call:
    index: int | None
    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list)

    def is_continued_by(self, part: CallPart) -> bool:
        if part.name and part.id and self.id:  # some servers give every call the same index
            return part.id == self.id
        if part.index is None:
            return part.repeats or not part.name
        return part.index == self.index

    def add(self, part: CallPart) -> None:
        self.id = self.id or part.id
        if part.repeats:
            self.name = part.name or self.name
            self.arguments = [part.arguments] if part.arguments else self.arguments
            return
        if part.name != self.name:  # some repeat it in every fragment
            self.name += part.name
        self.arguments.append(part.arguments)


class MessageBuilder:
    def __init__(self) -> None:
        self._reasoning: list[str] = []
        self._content: list[str] = []
        self._calls: list[_Call] = []

    def add(self, part: Part) -> None:
        match part:
            case Reasoning():
                self._reasoning.append(part.text)
            case Content():
                self._content.append(part.text)
            case CallPart():
                self._call_of(part).add(part)

    def message(self) -> Message | None:
        """None for a reply that is all content."""
        calls = tuple(
            ToolCall(call.name, "".join(call.arguments) or "{}", call.id) for call in self._calls if call.name
        )
        if not (calls or self._reasoning):
            return None
        return Message("assistant", "".join(self._content), "".join(self._reasoning), calls)

    def _call_of(self, part: CallPart) -> _Call:
        for call in reversed(self._calls):
            if call.is_continued_by(part):
                return call
        self._calls.append(_Call(part.index))
        return self._calls[-1]
