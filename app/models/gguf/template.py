"""The chat template of a GGUF file, as llama-server takes it."""

from collections.abc import Callable, Mapping

from draftscope.app.errors import BadInputError
from draftscope.app.models.gguf.header import GgufHeader
from draftscope.app.settings.messages import Conversation
from draftscope.app.templates.inspection import inspected
from draftscope.app.templates.jinja import JinjaTemplate, is_jinja
from draftscope.app.templates.template import ChatTemplate, Rendered

# Gives the prompt for a template's name and pairs of a role and a content, or None if the name is unknown.
ApplyNamed = Callable[[str, list[tuple[str, str]]], str | None]

_KEY = "tokenizer.chat_template"
_MISTRAL_SMALL_LAYERS = 40


class NamedTemplate(ChatTemplate):
    """One of the formats that are built into llama.cpp, such as `mistral-v7-tekken`. They know nothing of tools."""

    def __init__(self, model: str, name: str, apply: ApplyNamed) -> None:
        self._model = model
        self._name = name
        self._apply = apply

    def _text(self, conversation: Conversation, thinking: bool | None) -> str:
        if any(message.role == "tool" or message.tool_calls for message in conversation.messages):
            raise BadInputError(f"The chat template of {self._model}, {self._name[:40]!r}, can't hold tool calls.")
        turns = [(each.role, each.content) for each in conversation.without_developer().messages]
        text = self._apply(self._name, turns)
        if text is None:
            raise BadInputError(
                f"The chat template of {self._model} is only the name {self._name[:40]!r}, which llama.cpp doesn't "
                "know. Get a file with a real template, or write the prompt out and run it raw."
            )
        return text

    def render(self, conversation: Conversation, thinking: bool | None) -> Rendered:
        return inspected(self._text, conversation, thinking)


def _source(header: GgufHeader) -> str:
    layers = header.of_architecture("block_count")
    # Mistral Small 3.1 was published without one, and llama.cpp knows it by these two facts.
    is_mistral_small = header.text("tokenizer.ggml.pre") == "tekken" and layers == _MISTRAL_SMALL_LAYERS
    return header.text(_KEY) or ("mistral-v7-tekken" if is_mistral_small else header.text(f"{_KEY}.tool_use"))


def template_name(header: GgufHeader) -> str:
    """The name that stands in place of a template, if one does."""
    source = _source(header)
    return "" if is_jinja(source) else source.strip()


def file_template(
    name: str, header: GgufHeader, tokens: Mapping[str, str], apply: ApplyNamed | None
) -> ChatTemplate | None:
    if named := template_name(header):
        assert apply, "a back end without llama.cpp refuses such a file"
        return NamedTemplate(name, named, apply)
    source = _source(header)
    if not is_jinja(source):
        return None
    return JinjaTemplate(name, source, tokens, header.text(f"{_KEY}.tool_use"), thinks_by_default=True)
