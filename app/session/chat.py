"""A chat is a row of runs, each of which has the turns before it as its history."""

import uuid
from collections.abc import Sequence

from draftscope.app.settings.messages import Message
from draftscope.app.templates.reasoning import open_thought, split_reply
from draftscope.app.trace.events import Chat
from draftscope.app.trace.trace import Trace

_PROMPT_END = 32  # tokens, among which a template may have begun the reasoning


def reply_of(trace: Trace) -> Message:
    """A run's output as the assistant's message, with its reasoning and tool calls apart from its answer."""
    if trace.end and trace.end.reply:
        return trace.end.reply
    opened = "" if "prompt" in trace.lacks else open_thought(trace.spelled(trace.header.prompt_ids[-_PROMPT_END:]))
    special = [trace.spelled([token]) for token in trace.special]
    return split_reply(opened + trace.spelled(trace.tokens), special) or Message("assistant", trace.text)


def conversation(trace: Trace) -> tuple[Message, ...]:
    """The chat's messages, up to and including this run's answer."""
    settings = trace.header.settings
    return (*settings.history, Message("user", settings.prompt), *settings.after_prompt, reply_of(trace))


def _gist(message: Message) -> tuple[str, str, list[str]]:
    """What is left of a message that a client has sent back. Clients drop reasoning, trim, and rewrite calls."""
    thinks = message.role == "assistant" and split_reply(message.content, [])
    return message.role, (thinks or message).content.strip(), [call.name for call in message.tool_calls]


def _leads_to(trace: Trace, history: Sequence[Message]) -> bool:
    settings = trace.header.settings
    place = len(settings.history)
    if place >= len(history) or history[place].content.strip() != settings.prompt.strip():
        return False
    said = conversation(trace)
    return len(said) <= len(history) and all(
        ours == theirs or _gist(ours) == _gist(theirs) for ours, theirs in zip(said, history, strict=False)
    )


def turns_of(history: Sequence[Message], runs: Sequence[Trace], label: str = "") -> tuple[Trace, ...]:
    """The runs that wrote the answers in this history: of an agent's turn its last, and of equal ones the latest."""
    leading = [run for run in runs if _leads_to(run, history)]
    leading.sort(key=lambda run: (len(run.header.settings.after_prompt), run.header.label == label))
    by_turn = {len(run.header.settings.history): run for run in leading}
    return tuple(by_turn[length] for length in sorted(by_turn))


def earlier_turns(trace: Trace, runs: Sequence[Trace]) -> tuple[Trace, ...]:
    return turns_of(trace.header.settings.history, runs, trace.header.label)


def all_turns(trace: Trace, runs: Sequence[Trace]) -> tuple[Trace, ...]:
    """The runs of a run's chat, the later ones too, along the latest way in which the chat went on."""
    alike = (run for run in reversed(runs) if run.header.label == trace.header.label)
    last = next((run for run in alike if _leads_to(trace, run.header.settings.history)), trace)
    # The run itself needn't be among `runs`: it may be a lesson's copy, or have been closed.
    by_turn = {len(turn.header.settings.history): turn for turn in (*earlier_turns(last, runs), last, trace)}
    return tuple(by_turn[length] for length in sorted(by_turn))


def chat_for(history: Sequence[Message], runs: Sequence[Trace]) -> Chat:
    known = [turn.header.chat.id for turn in turns_of(history, runs) if turn.header.chat]
    return Chat(known[-1] if known else uuid.uuid4().hex[:12], 1 + sum(message.role == "user" for message in history))
