"""How models mark their reasoning, and a reply parted by those marks."""

import re
from collections.abc import Collection

from draftscope.app.settings.messages import Message, ToolCall

_THINK = r"(?:\w+[:|])?think(?:ing|_fast|_faster)?(?::\w+)?"  # also <seed:think> and <think:opensource>
_MARKS = {
    rf"<{_THINK}>": rf"</{_THINK}>",
    r"\[THINK\]": r"\[/THINK\]",
    r"◁think▷": r"◁/think▷",
    r"<\|channel>thought": r"<channel\|>",
    r"<\|channel\|> ?analysis": r"<\|end\|>",
    r"<\|START_THINKING\|>": r"<\|END_THINKING\|>",
    r"<\|inner_prefix\|>": r"<\|inner_suffix\|>",
    r"<\|content_thinking\|>": r"<\|end_message\|>",
    r"<\|open\|>think<\|sep\|>": r"<\|close\|>think<\|sep\|>",
    r"<\|think\|>": r"<\|end\|>(?:<\|begin\|>assistant)?",
}
THOUGHT = re.compile("|".join(rf"{start}(.*?)(?:{end}|\Z)" for start, end in _MARKS.items()), re.S)

_OPEN_THOUGHT = re.compile(rf"(?:{'|'.join(_MARKS)})\s*\Z")
_LONGEST_MARK = 100
# Around an answer, with words between their special tokens.
_FRAMES = re.compile(r"<\|(?:open|close)\|>(?:response|message)<\|sep\|>")
# gpt-oss and its like write a turn as several messages, each after a heading that says whom it is for.
_HEADED = re.compile(
    r"(?P<heading>\s*(?:<\|channel\|>|to=)[^\n]{0,200}?)<\|message\|>(?P<text>.*?)"
    r"(?:<\|(?:end|eom|eot|call|return)\|>(?:\s*<\|start\|>\s*assistant)?|\Z)",
    re.S,
)
_CALLED = re.compile(r"to=(?:functions\.)?([^\s<]+)")


def open_thought(prompt: str) -> str:
    """The mark with which a chat template has begun the model's reasoning, if it has."""
    opened = _OPEN_THOUGHT.search(prompt[-_LONGEST_MARK:])
    return opened.group() if opened else ""


def _from_headed(text: str) -> Message:
    thoughts = []
    answers = []
    calls = []
    place = 0
    while part := _HEADED.match(text, place):
        place = part.end()
        called = _CALLED.search(part["heading"])
        recipient = called[1] if called else "self" if "analysis" in part["heading"] else "user"
        if recipient == "self":
            thoughts.append(part["text"])
        elif recipient in ("user", "commentary"):
            answers.append(part["text"])
        else:
            calls.append(ToolCall(recipient, part["text"]))
    return Message("assistant", "\n".join(answers), "\n".join(thoughts), tuple(calls))


def split_reply(text: str, special: Collection[str] = ()) -> Message | None:
    """What a model wrote, with its special tokens, as a message without them. None if it is all answer.

    Only a reply that begins with a mark has reasoning, so an answer may talk about the marks.
    """

    def plain(part: str) -> str:
        part = _FRAMES.sub("", part)
        for token in special:
            part = part.replace(token, "")
        return part

    if _HEADED.match(text):
        reply = _from_headed(text)
        return Message(reply.role, plain(reply.content), plain(reply.reasoning), reply.tool_calls)
    thought = THOUGHT.search(text)
    if thought is None or plain(text[: thought.start()]).strip():
        return None
    if thought[0].startswith("<thinking>"):  # no template's mark: the prompt asked for it, as part of the answer
        return None
    reasoning = thought[thought.lastindex or 0]
    return Message("assistant", plain(text[thought.end() :]).lstrip(), plain(reasoning).strip())
