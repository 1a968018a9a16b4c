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


def _leads_to(trace: Trace, history: Sequence[Message]) -> bool:
    earlier = trace.header.settings.history
    if len(earlier) >= len(history) or history[len(earlier)].content != trace.header.settings.prompt:
        return False
    said = conversation(trace)
    return said == tuple(history[: len(said)])


def turns_of(history: Sequence[Message], runs: Sequence[Trace]) -> tuple[Trace, ...]:
    """The runs that wrote the answers in this history. Of equal ones, the latest."""
    by_turn = {len(run.header.settings.history): run for run in runs if _leads_to(run, history)}
    return tuple(by_turn[length] for length in sorted(by_turn))


def earlier_turns(trace: Trace, runs: Sequence[Trace]) -> tuple[Trace, ...]:
    return turns_of(trace.header.settings.history, runs)


def all_turns(trace: Trace, runs: Sequence[Trace]) -> tuple[Trace, ...]:
    """The runs of a run's chat, the later ones too, along the latest way in which the chat went on."""
    later = (run for run in reversed(runs) if _leads_to(trace, run.header.settings.history))
    last = next(later, trace)
    # The run itself needn't be among `runs`: it may be a lesson's copy, or have been closed.
    by_turn = {len(turn.header.settings.history): turn for turn in (*earlier_turns(last, runs), last, trace)}
    return tuple(by_turn[length] for length in sorted(by_turn))


def chat_for(history: Sequence[Message], runs: Sequence[Trace]) -> Chat:
    known = [turn.header.chat.id for turn in turns_of(history, runs) if turn.header.chat]
    return Chat(known[-1] if known else uuid.uuid4().hex[:12], 1 + sum(message.role == "user" for message in history))
