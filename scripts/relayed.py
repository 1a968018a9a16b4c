"""Requests to a real server, straight or through the relay, for the scripts that check one."""

import json
import urllib.request
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from draftscope.app.progress import Monitor
from draftscope.app.servers.messages import Listening, ReplyEnded
from draftscope.app.servers.watch import watch
from draftscope.app.settings.prompts import Prompt

OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def post(url: str, key: str, body: dict[str, Any]) -> bytes:
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {key}"}
    with OPENER.open(urllib.request.Request(url, json.dumps(body).encode(), headers)) as response:
        return bytes(response.read())


def chat_of(prompt: Prompt, tokens: int, temperature: float = 0.0) -> dict[str, Any]:
    sampling = {"temperature": temperature, "seed": 0, "max_tokens": tokens}
    return prompt.conversation.as_openai() | sampling | {"stream": True}


def watched(url: str, key: str, chats: Iterable[dict[str, Any]], folder: Path, label: str = "") -> Iterator[Path]:
    """Sends each chat through a relay, and gives its trace's file before it sends the next."""
    with closing(watch(url, 0, folder, Monitor(), key, label=lambda: label)) as messages:
        listening = next(messages)
        assert isinstance(listening, Listening)
        for chat in chats:
            post(f"{listening.url}/chat/completions", key, chat)
            ended = next(message for message in messages if isinstance(message, ReplyEnded))
            assert ended.path
            yield ended.path
