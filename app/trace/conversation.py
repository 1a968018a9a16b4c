"""A trace as the conversation that it answered."""

import re
from pathlib import Path

from msgspec.structs import replace

from draftscope.app.errors import BadInputError
from draftscope.app.settings.prompts import Prompt, length_before_answer, read_conversation
from draftscope.app.settings.schema import Settings, check_prompt
from draftscope.app.storage.files import read_text
from draftscope.app.storage.notices import notices
from draftscope.app.trace.events import FORMAT, Header
from draftscope.app.trace.file import MAX_BYTES, parse

_SIGNATURE = re.compile(rf'"format"\s*:\s*"{FORMAT}"'.encode())
_SIGNATURE_WITHIN_BYTES = 16_384


class _TracedPrompt(Prompt, frozen=True):
    """Brings along the two settings that decide what text the model gets."""

    raw: bool = False
    thinking: str = "default"

    def applied_to(self, settings: Settings) -> Settings:
        thinking = self.thinking if settings.thinking == "default" else settings.thinking
        return replace(Prompt.applied_to(self, settings), raw=settings.raw or self.raw, thinking=thinking)


def begins_as_trace(path: Path) -> bool:
    try:
        if not path.is_file():  # a pipe can be read only once
            return False
        with path.open("rb") as file:
            start = file.read(_SIGNATURE_WITHIN_BYTES)
    except OSError:
        return False  # its reader says why
    return _SIGNATURE.search(start.replace(b"\0", b"")) is not None  # without its NULs, UTF-16 reads as ASCII


def header_at(path: Path) -> Header | None:
    """The header of a file that is a trace, however it was saved. Its rounds aren't read, so they may be damaged."""
    if not begins_as_trace(path):
        return None
    line = read_text(path, MAX_BYTES, "trace", may_be_cut=True).lstrip().partition("\n")[0]
    return parse(line, str(path)).header


def prompt_in(header: Header) -> Prompt:
    """The run's chat, with its system message, and without an answer that a client had begun for the model."""
    settings = header.settings
    check_prompt(settings)
    prompt = Prompt.of(settings.conversation)
    after = prompt.after_prompt[: length_before_answer([message.role for message in prompt.after_prompt])]
    return _TracedPrompt(prompt.text, prompt.kind, prompt.history, after, prompt.tools, settings.raw, settings.thinking)


def conversation_at(path: Path) -> Prompt:
    """The conversation in a trace, or in a conversation file."""
    if not (header := header_at(path)):
        return read_conversation(path)
    if header.withheld:
        notices.warning("%s was shared without its system message and earlier turns, so it has only a prompt.", path)
    try:
        return prompt_in(header)
    except BadInputError as error:
        raise BadInputError(f"Can't use {path}: {error}") from error
