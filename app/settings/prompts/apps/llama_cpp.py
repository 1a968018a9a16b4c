"""llama.cpp's web UI. Attachments and summaries are worded as it sends them."""

import re
from typing import Any

from draftscope.app.settings.prompts.apps.app import (
    LINES,
    App,
    branch,
    call,
    latest,
    node_id,
    result,
    thought,
    unusable,
)
from draftscope.app.settings.prompts.json_values import Object, as_object, as_objects, as_text

_NO_PARENT = "-1"
_LABELS = {
    "TEXT": "File",
    "context": "File",
    "PDF": "PDF File",
    "MCP_PROMPT": "MCP Prompt",
    "MCP_RESOURCE": "MCP Resource",
}
_AFTER_THE_TEXT = ("PDF", "MCP_PROMPT", "MCP_RESOURCE")
_SUMMARY = "This conversation was compacted. Summary of the earlier exchange:\n\n"
# Older versions kept reasoning and tool calls in the text.
_MARKED = re.compile(
    r"<<<reasoning_content_start>>>(?P<thought>.*?)(?:<<<reasoning_content_end>>>|\Z)"
    r"|<<<AGENTIC_TOOL_CALL_START>>>(?P<call>.*?)(?:(?P<ended><<<AGENTIC_TOOL_CALL_END>>>)|\Z)",
    re.DOTALL,
)
_MARKED_CALL = re.compile(r"\n<<<TOOL_NAME:([^>]*)>>>\n<<<TOOL_ARGS_START>>>(.*?)<<<TOOL_ARGS_END>>>(.*)", re.DOTALL)


def _is_header(line: Object) -> bool:
    return line.get("type") == "session" and ("currNode" in line or line.get("harness") == "llama.app")


def _recognizes(chat: Object) -> bool:
    return _is_header(chat) or (isinstance(chat.get("conv"), dict) and "messages" in chat)


def _selected(chat: Object) -> list[Object]:
    lines = (line.get("message") for line in as_objects(chat.get(LINES)) if line.get("type") == "message")
    stored = as_objects(chat.get("messages") or list(lines))
    nodes = {node_id(node.get("id")): node for node in stored}
    leaf = node_id(as_object(chat.get("conv", chat)).get("currNode"))
    roots = [_NO_PARENT]
    if stored and stored[0].get("role") != "assistant" and all(node.get("type") != "root" for node in stored):
        roots.append(node_id(stored[0].get("parent")))  # the chat that is open may be saved without its root
    leaf = leaf if leaf in nodes else latest(nodes, lambda node: node.get("timestamp"))
    path = branch(nodes, leaf, "parent", roots)
    return [node for node in path if node.get("type") != "root" and not _is_blank(node)]


def _is_blank(node: Object) -> bool:
    needs_text = node.get("role") == "system" or node.get("type") == "compaction"
    return needs_text and not as_text(node.get("content")).strip()


def _compacted(path: list[Object]) -> list[Object]:
    """The last summary stands for what came before it, except for the steps that it kept."""
    at = max((index for index, node in enumerate(path) if node.get("type") == "compaction"), default=None)
    if at is None:
        return path
    system = [node for node in path[:at] if node.get("role") == "system"]
    earlier = [node for node in path[:at] if node.get("role") != "system" and node.get("type") != "compaction"]
    steps = [index for index, node in enumerate(earlier) if node.get("role") != "tool"]
    kept = path[at].get("kept")
    start = steps[-kept:][0] if steps and isinstance(kept, int) and kept > 0 else len(earlier)
    return [*system, path[at] | {"content": _SUMMARY + path[at]["content"]}, *earlier[start:], *path[at + 1 :]]


def _attachment(extra: Object) -> str | Object:
    kind = as_text(extra.get("type"))
    name = as_text(extra.get("name"))
    content = as_text(extra.get("content"))
    if kind == "textFile":  # before the UI was rewritten
        return f"File: {name}\nContent:\n\n{content}"
    if kind == "AUDIO" and (transcript := as_text(extra.get("transcript"))):
        return f"\n\n--- Voice message transcript: {name} ---\n{transcript}"
    if kind not in _LABELS or extra.get("processedAsImages"):
        return unusable("IMAGE" if kind == "PDF" else kind)
    server = f" ({extra['serverName']})" if as_text(extra.get("serverName")) else ""
    return f"\n\n--- {_LABELS[kind]}: {name}{server} ---\n{content}"


def _unmarked(text: str) -> list[Any]:
    parts = list[Any]()
    end = 0
    for match in _MARKED.finditer(text):
        parts.append(text[end : match.start()].strip())
        end = match.end()
        if match["thought"] is not None:
            parts.append(thought(match["thought"]))
        elif match["ended"] and (marked := _MARKED_CALL.match(match["call"])):
            parts += [call(marked[1], marked[2]), result(marked[3].strip("\n"))]
    return [part for part in (*parts, text[end:].strip() if end else text) if part]


def _message(node: Object) -> Object:
    text = as_text(node.get("content"))
    if node.get("role") == "tool":
        return {"role": "tool", "content": text, "tool_call_id": node.get("toolCallId")}
    extras = as_objects(node.get("extra"))
    before = [_attachment(extra) for extra in extras if extra.get("type") not in _AFTER_THE_TEXT]
    after = [_attachment(extra) for extra in extras if extra.get("type") in _AFTER_THE_TEXT]
    own = _unmarked(text) if node.get("role") == "assistant" else [text] if text else []
    return {
        "role": node.get("role"),
        "content": [*before, *own, *after],
        "reasoning": node.get("reasoningContent") or node.get("thinking"),
        "tool_calls": None if "<<<AGENTIC_TOOL_CALL_START>>>" in text else node.get("toolCalls"),
    }


def _messages(chat: Object) -> list[Object]:
    return [_message(node) for node in _compacted(_selected(chat))]


LLAMA_CPP = App(_recognizes, _messages, _is_header)
