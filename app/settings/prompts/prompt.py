"""One prompt, with the earlier turns of its chat."""

from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from draftscope.app.errors import BadInputError
from draftscope.app.progress import Monitor
from draftscope.app.settings.messages import Conversation, Message, Tool
from draftscope.app.settings.schema import Settings, check_prompt
from draftscope.app.storage.files import MEGABYTE, read_text

MAX_PROMPT_FILE_BYTES = 4 * MEGABYTE
OWN_KIND = "yours"

_LISTED = 10
_REPORT_EVERY = 100


class Prompt(Struct, frozen=True):
    """A conversation, parted at the user's last message."""

    text: str
    kind: str = OWN_KIND
    history: tuple[Message, ...] = ()
    after_prompt: tuple[Message, ...] = ()
    tools: tuple[Tool, ...] = ()

    @staticmethod
    def of(conversation: Conversation, kind: str = OWN_KIND) -> "Prompt":
        messages = conversation.messages
        last = max((index for index, message in enumerate(messages) if message.role == "user"), default=None)
        if last is None:
            raise ValueError("it has no user message")
        return Prompt(messages[last].content, kind, messages[:last], messages[last + 1 :], conversation.tools)

    @property
    def conversation(self) -> Conversation:
        return self.applied_to(Settings()).conversation

    def applied_to(self, settings: Settings) -> Settings:
        return replace(
            settings, prompt=self.text, history=self.history, after_prompt=self.after_prompt, tools=self.tools
        )


def read_prompt_file(path: Path) -> str:
    """The file's text without the final newline, which is the editor's and not the user's."""
    return read_text(path, MAX_PROMPT_FILE_BYTES, "prompt file").rstrip("\n")


def check_prompts(
    prompts: Sequence[Prompt], settings: Settings, encode: Callable[[Settings], object], monitor: Monitor
) -> None:
    """Names the prompts that a model's `encode_prompt` refuses, so that none stops the work midway."""
    first = ""
    others = list[str]()
    for number, prompt in enumerate(prompts, 1):
        if number % _REPORT_EVERY == 0:
            monitor.report("Checking the prompts", number / len(prompts))
        try:
            check_prompt(prompt.applied_to(settings))
            encode(prompt.applied_to(settings))
        except BadInputError as error:
            if not first:
                first = f"Prompt {number:,} of {len(prompts):,} ({prompt.text[:40]!r}): {error}"
            elif len(others) < _LISTED:
                others.append(str(number))
            else:
                others.append("and more")
                break
    if first:
        raise BadInputError(f"{first} These prompts are refused too: {', '.join(others)}." if others else first)
