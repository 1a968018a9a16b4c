"""A chat is a row of runs, each of which has the turns before it as its history."""

import uuid
from collections.abc import Iterable, Sequence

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


def _turn_after(history: Sequence[Message]) -> int:
    return 1 + sum(message.role == "user" for message in history)


def _by_turn(runs: Iterable[Trace]) -> tuple[Trace, ...]:
    """One for each turn: the last that is given."""
    chosen = {
        run.header.chat.turn if run.header.chat else _turn_after(run.header.settings.history): run for run in runs
    }
    return tuple(chosen[turn] for turn in sorted(chosen))


def _is_tied_before(run: Trace, trace: Trace) -> bool:
    """Whether the relay found it to be an earlier turn. A client rewrites the history, so that may not show it."""
    ours = trace.header.chat
    theirs = run.header.chat
    if not (ours and theirs and run.end and run.end.users):
        return False
    return theirs.id == ours.id and theirs.turn < ours.turn and run.header.created <= trace.header.created


def turns_of(history: Sequence[Message], runs: Sequence[Trace]) -> tuple[Trace, ...]:
    """The runs that wrote the answers in this history. Of equal ones, the latest."""
    return _by_turn(run for run in runs if _leads_to(run, history))


def earlier_turns(trace: Trace, runs: Sequence[Trace]) -> tuple[Trace, ...]:
    """Of an agent's turn, its last step. The same chat under another label has turns of its own."""
    tied = sorted((run for run in runs if _is_tied_before(run, trace)), key=lambda run: run.header.created)
    return _by_turn(tied) or turns_of(trace.header.settings.history, runs)


def all_turns(trace: Trace, runs: Sequence[Trace]) -> tuple[Trace, ...]:
    """The runs of a run's chat, the later ones too, along the latest way in which the chat went on."""
    tied = sorted((run for run in runs if _is_tied_before(trace, run)), key=lambda run: run.header.created)
    alike = (run for run in reversed(runs) if run.header.label == trace.header.label)
    later = (run for run in alike if _leads_to(trace, run.header.settings.history))
    last = tied[-1] if tied else next(later, trace)
    # The run itself needn't be among `runs`: it may be a lesson's copy, or have been closed.
    return _by_turn((*earlier_turns(last, runs), last, trace))


def chat_for(history: Sequence[Message], runs: Sequence[Trace]) -> Chat:
    known = [turn.header.chat.id for turn in turns_of(history, runs) if turn.header.chat]
    return Chat(known[-1] if known else uuid.uuid4().hex[:12], _turn_after(history))
