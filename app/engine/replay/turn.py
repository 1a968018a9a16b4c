"""A watched turn as its model read and wrote it, by way of the chat template."""

from msgspec.structs import replace

from draftscope.app.decoding.model import EncodedPrompt, Vocabulary
from draftscope.app.errors import BadInputError
from draftscope.app.settings.schema import Settings
from draftscope.app.trace.trace import Trace


def begun_answer(settings: Settings) -> str:
    """What a client wrote of the answer, for the model to go on from."""
    last = settings.conversation.messages[-1]
    return last.content if last.role == "assistant" and not (last.tool_calls or settings.raw) else ""


def encoded_prompt(settings: Settings, vocabulary: Vocabulary) -> EncodedPrompt:
    begun = begun_answer(settings)
    if not begun or vocabulary.template is None:
        return vocabulary.encode_prompt(settings)
    before = replace(settings, after_prompt=settings.after_prompt[:-1])
    text, thinking, notes = vocabulary.template.render(before.conversation, settings.thinking_switch)
    return EncodedPrompt(vocabulary.encode_whole(text + begun, templated=True), thinking, notes)


def marked_reply(trace: Trace, vocabulary: Vocabulary, end_tokens: frozenset[int]) -> bytes | None:
    """The reply with the marks of reasoning and of tool calls, which a server's parser takes out of its stream.

    None if the template doesn't write the reply as a continuation of the prompt.
    """
    assert trace.end and trace.end.reply
    reply = trace.end.reply
    settings = trace.header.settings
    if vocabulary.template is None or settings.raw or begun_answer(settings):
        return None
    answered = replace(settings, after_prompt=(*settings.after_prompt, reply))
    try:
        prompt = vocabulary.template.render(settings.conversation, settings.thinking_switch).text
        whole = vocabulary.template.render(answered.conversation, settings.thinking_switch).text
    except BadInputError:  # such as for the arguments of a call that was cut short
        return None
    if not whole.startswith(prompt):
        return None
    written = whole.removeprefix(prompt).encode()
    ends = [written.find(piece) for piece in map(vocabulary.piece, end_tokens) if piece and piece in written]
    written = written[: min(ends, default=0)]
    texts = (reply.reasoning, reply.content, *(call.name for call in reply.tool_calls))
    parts = [text.strip().encode() for text in texts if text.strip()]
    if not (parts and all(part in written for part in parts)):
        return None
    if trace.end.stop == "eos" or reply.tool_calls:
        return written
    return written[: written.rfind(parts[-1]) + len(parts[-1])]  # the template closes what the model left open
