"""What a server's chat template does with a conversation, where the server renders one on request."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

from draftscope.app.errors import BadInputError
from draftscope.app.servers.chunks import Body
from draftscope.app.servers.faults import RefusedError, ServerError, StalledError
from draftscope.app.servers.run_requests import chat_fields
from draftscope.app.settings.effects import unswitched_notes
from draftscope.app.settings.messages import Conversation, Message
from draftscope.app.settings.schema import Settings
from draftscope.app.templates.inspection import inspected
from draftscope.app.templates.template import Rendered

RenderChat = Callable[[Body], Coroutine[Any, Any, str]]  # a chat request's prompt
_SIMPLEST = Conversation((Message("user", "Hello"),))


async def _renders_at_all(render: RenderChat, settings: Settings) -> bool:
    try:
        await render(chat_fields(settings.target, _SIMPLEST, None))
    except RefusedError:
        return False
    return True


async def rendered_by_server(render: RenderChat, settings: Settings) -> Rendered | None:
    """The prompt, or None if the server lacks the endpoint. A template's refusal is raised in the server's words."""
    asked = settings.conversation, settings.thinking_switch
    try:
        prompt = await render(chat_fields(settings.target, *asked))
    except RefusedError:
        if await _renders_at_all(render, settings):
            raise
        return None
    loop = asyncio.get_running_loop()

    def render_and_wait(conversation: Conversation, thinking: bool | None) -> str:
        if (conversation, thinking) == asked:
            return prompt
        body = chat_fields(settings.target, conversation, thinking)
        try:
            return asyncio.run_coroutine_threadsafe(render(body), loop).result()
        except StalledError:
            raise
        except ServerError as error:  # a template's refusal may come with any status
            raise BadInputError(str(error)) from None

    text, thinking, notes = await asyncio.to_thread(inspected, render_and_wait, *asked)
    return Rendered(text, thinking, notes + unswitched_notes(settings, thinking))
