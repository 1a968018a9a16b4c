"""Compares our prompt with llama-server's, for every chat template in a folder and five kinds of chat.

    python -m scripts.check_templates LLAMA_SERVER LLAMA_CPP/models/templates

Each chat is rendered with thinking on and off. The exit status is 1 if a prompt differs or too many are refused.
A prompt that differs only by a message that llama-server loses is listed, and doesn't fail.
"""

import argparse
import json
import os
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

import gguf
import httpx2

from draftscope.app.errors import BadInputError
from draftscope.app.progress import Monitor
from draftscope.app.servers.launch import LaunchedServer, LaunchError
from draftscope.app.settings.messages import Conversation, Message, Tool, ToolCall
from draftscope.app.templates.jinja import JinjaTemplate
from scripts.small_gguf import convert

MOST_REFUSED = 5

_DATE = re.compile(r"\d\d \w{3} \d{4}|\w{3} \d\d \d{4}|\d{4}-\d\d-\d\d|\d\d:\d\d(:\d\d)?")
_QUESTION = Message("user", "Name a tree.")
_FOLLOW_UP = Message("user", "And another?")
_PARAMETERS = {
    "type": "object",
    "properties": {
        "city": {"type": "string", "description": "The city's name."},
        "days": {"type": "integer", "description": "How far to look ahead."},
    },
    "required": ["city"],
}
_TOOLS = (Tool("get_weather", "Tells the weather in a <city>, in °C.", json.dumps(_PARAMETERS)),)
_CALLED = (
    Message("user", "How warm is Zürich?"),
    Message("assistant", "", tool_calls=(ToolCall("get_weather", '{"city": "Zürich", "days": 2}', "call00001"),)),
    Message("tool", "4 degrees", tool_call_id="call00001"),
)
CHATS = {
    "one turn": [Conversation((_QUESTION,))],
    "several turns": [
        Conversation((_QUESTION, Message("assistant", "An oak."), _FOLLOW_UP)),
        Conversation((Message("system", "Be brief."), _QUESTION, Message("assistant", "An oak."), _FOLLOW_UP)),
    ],
    "a developer message": [Conversation((Message("developer", "Answer in Dutch."), _QUESTION))],
    "tool calls": [
        Conversation((*_CALLED, Message("assistant", "It is cold."), Message("user", "And Bern?")), _TOOLS),
        Conversation(_CALLED, _TOOLS),
    ],
    "earlier reasoning": [Conversation((_QUESTION, Message("assistant", "An oak.", "A common one."), _FOLLOW_UP))],
}

Verdict = Literal["equal", "different", "refused", "not rendered by llama-server", "llama-server loses a message"]


class Outcome(NamedTuple):
    kind: str
    verdict: Verdict
    cause: str = ""


def _compared(ours: str, theirs: str, chat: Conversation) -> tuple[Verdict, str]:
    ours = _DATE.sub("DATE", ours)
    theirs = _DATE.sub("DATE", theirs)
    if ours == theirs:
        return "equal", ""
    for message in chat.messages:
        if message.content not in theirs and ours.replace(message.content, "") == theirs:
            return "llama-server loses a message", f"ours is the same, but keeps {message.content!r}"
    at = max(0, len(os.path.commonprefix([ours, theirs])) - 20)  # noqa: RUF071 (they aren't paths)
    return "different", f"ours has {ours[at : at + 80]!r} and llama-server's {theirs[at : at + 80]!r}"


def _outcome(client: httpx2.Client, template: JinjaTemplate, chat: Conversation, thinking: bool) -> tuple[Verdict, str]:
    body: dict[str, Any] = chat.as_openai() | {"chat_template_kwargs": {"enable_thinking": thinking}}
    response = client.post("/apply-template", json=body)
    if not response.is_success:
        return "not rendered by llama-server", ""
    try:
        return _compared(template.render(chat, thinking).text, response.json()["prompt"], chat)
    except BadInputError as error:
        return "refused", str(error)


def outcomes(binary: Path, model: Path, path: Path) -> Iterator[Outcome]:
    arguments = ["-m", str(model), "-c", "256", "-t", "1", "--no-warmup", "--jinja", "--chat-template-file", str(path)]
    with LaunchedServer(binary, arguments) as server:
        try:
            server.wait_until_ready(Monitor())
        except LaunchError as error:
            yield Outcome("any chat", "not rendered by llama-server", str(error))
            return
        key = {"Authorization": f"Bearer {server.api_key}"}
        with httpx2.Client(base_url=server.url, headers=key, trust_env=False) as client:
            properties = client.get("/props").json()
            tokens = {name: properties[name] for name in ("bos_token", "eos_token")}
            template = JinjaTemplate(path.stem, path.read_text(encoding="utf-8"), tokens)
            for kind, chats in CHATS.items():
                for chat in chats:
                    for thinking in (True, False):
                        yield Outcome(kind, *_outcome(client, template, chat, thinking))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=Path, metavar="LLAMA_SERVER")
    parser.add_argument("folder", type=Path, metavar="TEMPLATES")
    options = parser.parse_args()
    paths = sorted(options.folder.glob("*.jinja"))
    prompts = Counter[Verdict]()
    templates = Counter[Verdict]()
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "model.gguf"
        convert(model, gguf.GGMLQuantizationType.Q8_0)
        for path in paths:
            found = list(outcomes(options.binary, model, path))
            prompts.update(each.verdict for each in found)
            templates.update({each.verdict for each in found})
            for each in dict.fromkeys(each for each in found if each.verdict != "equal"):
                print(f"{path.stem}, {each.kind}: {each.verdict}. {each.cause}".rstrip(), flush=True)
    print(f"\n{len(paths)} templates")
    for verdict, count in prompts.most_common():
        print(f"{verdict}: {count} cases in {templates[verdict]} templates")
    return 0 if prompts["equal"] and not prompts["different"] and templates["refused"] <= MOST_REFUSED else 1


if __name__ == "__main__":
    sys.exit(main())
