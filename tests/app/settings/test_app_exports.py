"""Chats in the shapes in which apps export them. In each tree, the user has gone back from a newer edit."""

import html
import json
import zipfile
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from draftscope.app.errors import BadInputError
from draftscope.app.settings.messages import Message, ToolCall
from draftscope.app.settings.prompts import Prompt, parse_conversation, read_conversation, read_prompts
from draftscope.app.settings.prompts.conversation import MAX_CONVERSATION_BYTES
from draftscope.app.settings.prompts.json_values import MAX_ITEMS
from tests.fuzz import mangled

SYSTEM = Message("system", "Be brief.")
CHAT = (SYSTEM, Message("user", "Rain?"), Message("assistant", "No.", "Look."), Message("user", "Snow?"))
TREE = [  # id, parent, role and text
    ("a", None, "user", "Rain?"),
    ("b", "a", "assistant", "No."),
    ("c", "b", "user", "Snow?"),
    ("d", "c", "assistant", "None."),
    ("e", "b", "user", "Hail?"),
]
CALL = {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": '{"at":1}'}}


def tool_turns(call_id="c1"):
    return (
        Message("assistant", "", "Look.", (ToolCall("weather", '{"at":1}', call_id),)),
        Message("tool", "Dry <b>", tool_call_id=call_id),
        Message("assistant", "No."),
    )


def text(words):
    return {"type": "text", "text": words}


def llama(**changes):
    rows = [("root", None, "system", ""), ("s", "root", "system", "Be brief."), *TREE]
    nodes = [
        {"id": name, "convId": "1", "type": "root" if name == "root" else "text", "timestamp": time, "role": role}
        | {"content": words, "parent": "s" if name == "a" else parent, "toolCalls": ""}
        | ({"reasoningContent": "Look."} if name == "b" else {})
        | changes.get(name, {})
        for time, (name, parent, role, words) in enumerate(rows)
    ]
    return {"conv": {"id": "1", "name": "Weather", "currNode": "d"}, "messages": nodes}


def llama_lines(chat):
    header = {"type": "session", "harness": "llama.app"} | chat["conv"]
    return [header, *({"type": "message", "message": node} for node in chat["messages"]), {"type": "newer"}]


def details(kind, attributes, body):
    return f'<details type="{kind}" done="true"{attributes}>\n<summary>Done</summary>\n{body}\n</details>\n'


def open_webui(**changes):
    thought = details("reasoning", ' duration="1"', "> Look.")
    nodes = {
        name: {"id": name, "parentId": parent, "role": role, "content": thought + words if name == "b" else words}
        | changes.get(name, {})
        for name, parent, role, words in TREE
    }
    history = {"messages": nodes, "currentId": "d"}
    chat = {"params": {"system": "Be brief."}, "history": history, "messages": list(nodes.values())}
    return {"id": "1", "title": "Weather", "chat": chat}


def chatgpt(**changes):
    def node(parent, role, content, **more):
        return {"parent": parent, "message": {"author": {"role": role}, "content": content, "recipient": "all"} | more}

    def said(words):
        return {"content_type": "text", "parts": [words]}

    hidden = {"metadata": {"is_visually_hidden_from_conversation": True}}
    mapping = {name: node(parent, role, said(words), **changes.get(name, {})) for name, parent, role, words in TREE} | {
        "root": {"parent": None, "message": None},
        "blank": node("root", "system", said(""), **hidden),
        "s": node(
            "blank", "user", {"content_type": "user_editable_context", "user_instructions": "Be brief."}, **hidden
        ),
        "thought": node("a", "assistant", {"content_type": "thoughts", "thoughts": [{"content": "Look."}]}),
        "search": node("thought", "assistant", said("rain today"), recipient="web.run"),
        "found": node("search", "tool", said("Dry")),
        "recap": node("found", "assistant", {"content_type": "reasoning_recap", "content": "Thought for 1s"}),
        "b": node("recap", "assistant", said("No.\ue200cite\ue202turn0search0\ue201")),
    }
    mapping["a"]["parent"] = "s"
    return {"title": "Weather", "mapping": mapping, "current_node": "d"}


def claude(**changes):
    thought = [{"type": "thinking", "thinking": "Look."}, {"type": "token_budget"}]
    nodes = [
        {"uuid": name, "sender": "human" if role == "user" else role, "text": "", "created_at": f"2026-01-0{day}"}
        | {"parent_message_uuid": parent or "00000000-0000-4000-8000-000000000000"}
        | {"content": [*(thought if name == "b" else []), text(words)]}
        | changes.get(name, {})
        for day, (name, parent, role, words) in enumerate(TREE, 1)
    ]
    return {"uuid": "1", "name": "Weather", "current_leaf_message_uuid": "d", "chat_messages": nodes}


def block(*parts, **more):
    return {"type": "contentBlock", "content": list(parts)} | more


def lm_studio(*steps, asked=()):
    def user(words):
        return {"type": "singleStep", "role": "user", "content": [*asked, text(words)]}

    thought = block(text("Look."), style={"type": "thinking"})
    answer = [thought, *steps, block(text("No"), text(".")), {"type": "debugInfoBlock", "debugInfo": "x"}]
    turns = [
        [user("Rain?")],
        [{"type": "multiStep", "role": "assistant", "steps": answer}],
        [user("Snow?"), user("Hail?")],
    ]
    return {
        "name": "Weather",
        "systemPrompt": "",
        "perChatPredictionConfig": {"fields": [{"key": "llm.prediction.systemPrompt", "value": "Be brief."}]},
        "messages": [{"versions": versions, "currentlySelected": 0} for versions in turns],
    }


def ai_studio(*first):
    chunks = [
        {"role": "user", "text": "Rain?"},
        {"role": "model", "text": "Look.", "isThought": True},
        {"role": "model", "text": "No."},
        {"role": "user", "text": "Snow?"},
    ]
    return {"systemInstruction": {"text": "Be brief."}, "chunkedPrompt": {"chunks": [*first, *chunks]}}


SILLYTAVERN = [
    {"user_name": "unused", "character_name": "unused", "chat_metadata": {}},
    {"name": "Me", "is_user": True, "mes": "Rain?"},
    {"name": "Bot", "is_user": False, "mes": "No.", "swipes": ["Yes.", "No."], "extra": {"reasoning": "Look."}},
    {"name": "System", "is_system": True, "mes": "Hidden"},
    {"name": "Me", "is_user": True, "mes": "Snow?"},
]
EXPORTS = {  # the JSON values of a file, and its conversation
    "llama.cpp": ([llama()], CHAT),
    "llama.cpp's lines": (llama_lines(llama()), CHAT),
    "llama.cpp's lines as a list": ([llama_lines(llama())], CHAT),
    "Open WebUI": ([[open_webui()]], CHAT),
    "Open WebUI's chat alone": ([open_webui()["chat"]], CHAT),
    "ChatGPT": ([[chatgpt()]], CHAT),
    "Claude": ([[claude()]], CHAT[1:]),
    "Claude's chat alone": ([claude()], CHAT[1:]),
    "LM Studio": ([lm_studio()], CHAT),
    "AI Studio": ([ai_studio()], CHAT),
    "SillyTavern": (SILLYTAVERN, CHAT[1:]),
}


def as_lines(values):
    return "".join(f"{json.dumps(value)}\n" for value in values)


@pytest.fixture
def saved(tmp_path):
    def saved(*values):
        (tmp_path / "export").write_text(as_lines(values))
        return tmp_path / "export"

    return saved


@pytest.fixture
def read(saved):
    return lambda *values: read_conversation(saved(*values)).conversation.messages


@pytest.mark.parametrize("name", EXPORTS)
def test_the_selected_branch_is_read(saved, name):
    values, messages = EXPORTS[name]
    expected = Prompt("Snow?", history=messages[:-1])
    assert read_conversation(saved(*values)) == parse_conversation(as_lines(values)) == expected
    assert read_prompts(saved(*values)) == [expected]


@pytest.mark.parametrize("name", EXPORTS)
def test_many_chats_are_a_prompt_set(saved, name):
    values, messages = EXPORTS[name]
    path = saved(values[0] * 2) if len(values) == 1 and isinstance(values[0], list) else saved(*values * 2)
    assert [prompt.conversation.messages for prompt in read_prompts(path)] == [messages] * 2
    with pytest.raises(BadInputError, match=r"2 conversations, so it is a prompt set.*--prompts"):
        read_conversation(path)


def test_without_a_selection_the_newest_branch_is_read(read):
    assert read(llama() | {"conv": {"currNode": ""}})[-1].content == "Hail?"
    assert read(claude() | {"current_leaf_message_uuid": None})[-1].content == "Hail?"


def test_llama_cpp_s_older_exports(read):
    assert read(llama() | {"messages": llama()["messages"][1:]}) == CHAT  # the open chat was saved without its root
    assert read(llama(root={"parent": -1}, b={"reasoningContent": None, "thinking": "Look."})) == CHAT
    marked = (
        "<<<reasoning_content_start>>>Look.<<<reasoning_content_end>>>\n\n<<<AGENTIC_TOOL_CALL_START>>>\n"
        '<<<TOOL_NAME:weather>>>\n<<<TOOL_ARGS_START>>>{"at":1}<<<TOOL_ARGS_END>>>\nDry <b>\n'
        "<<<AGENTIC_TOOL_CALL_END>>>\nNo."
    )
    old = llama(b={"content": marked, "reasoningContent": None, "toolCalls": json.dumps([CALL])})
    assert read(old)[2:-1] == tool_turns("call00001")


@pytest.mark.parametrize("calls", [[CALL], json.dumps([CALL])])
def test_llama_cpp_s_tool_calls(read, calls):
    chat = llama(b={"content": "", "toolCalls": calls}, c={"role": "tool", "content": "Dry <b>", "toolCallId": "c1"})
    assert read(chat)[2:] == tool_turns()[:2]


def test_llama_cpp_s_attachments_are_worded_as_it_sends_them(read):
    extra = [{"type": "PDF", "name": "p.pdf", "content": "P"}, {"type": "TEXT", "name": "t.txt", "content": "T"}]
    expected = "\n\n--- File: t.txt ---\nT\nSnow?\n\n\n--- PDF File: p.pdf ---\nP"
    assert read(llama(c={"extra": extra}))[-1].content == expected


@pytest.mark.parametrize("kept", [0, 1, 9])
def test_llama_cpp_s_summary_stands_for_what_it_compacted(read, kept):
    chat = llama(c={"type": "compaction", "content": "Dry.", "kept": kept}, d={"role": "user", "content": "Snow?"})
    system, summary, *rest = read(chat)
    assert (system, summary.content.endswith(":\n\nDry.")) == (SYSTEM, True)
    assert rest == list(CHAT[1:][-kept - 1 :])


@pytest.mark.parametrize("in_body", [False, True])
def test_open_webui_s_tool_calls_in_details(read, in_body):
    arguments, output = (html.escape(json.dumps(value)) for value in ('{"at":1}', "Dry <b>"))
    attributes = f' id="c1" name="weather" arguments="{arguments}"' + ("" if in_body else f' result="{output}"')
    content = details("reasoning", "", "&gt; Look.") + details("tool_calls", attributes, output * in_body) + "No."
    assert read(open_webui(b={"content": content}))[2:-1] == tool_turns()


def test_open_webui_s_output_items(read):
    output = [
        {"type": "reasoning", "content": [{"type": "output_text", "text": "Look."}]},
        {"type": "function_call", "call_id": "c1", **CALL["function"]},
        {"type": "function_call", "call_id": "never run", **CALL["function"]},
        {"type": "function_call_output", "call_id": "c1", "output": [{"type": "input_text", "text": "Dry <b>"}]},
        {"type": "open_webui:status"},
        {"type": "message", "content": [{"type": "output_text", "text": "No."}]},
    ]
    assert read(open_webui(b={"output": output}))[2:-1] == tool_turns()


def test_the_model_s_own_details_stay_in_open_webui_s_answer(read):
    answer = " <details><summary>More</summary>No.</details>\n"
    assert read(open_webui(b={"content": answer}))[2].content == answer


def test_claude_s_and_lm_studio_s_tool_calls(read):
    blocks = [
        {"type": "thinking", "thinking": "Look."},
        {"type": "tool_use", "id": None, "name": "weather", "input": {"at": 1}},
        {"type": "tool_result", "tool_use_id": None, "content": [text("Dry <b>")]},
        text("No."),
    ]
    assert read(claude(b={"content": blocks}))[1:-1] == tool_turns("call00001")
    request = {"type": "toolCallRequest", "toolCallRequestId": "c1", "name": "weather", "parameters": {"at": 1}}
    result = {"type": "toolCallResult", "toolCallRequestId": "c1", "content": "Dry <b>"}
    assert read(lm_studio(block(request), block(result)))[2:-1] == tool_turns()


def test_an_attachment_s_text_goes_before_the_message(read):
    held = {"attachments": [{"file_name": "t.txt", "extracted_content": "T"}], "files": [{"file_name": "t.txt"}]}
    file = {"type": "file", "name": "t.txt", "file": {"data": {"content": "T"}}}
    assert read(claude(c=held))[-1] == read(open_webui(c={"files": [file]}))[-1] == Message("user", "t.txt\nT\n\nSnow?")


def test_claude_s_older_export_is_a_list(read):
    nodes = [{"sender": "human", "text": "Rain?"}, {"sender": "assistant", "text": "No."}]
    assert read({"uuid": "1", "chat_messages": nodes * 2})[1:] == (Message("assistant", "No."), CHAT[1])


IMAGE = {"content": {"content_type": "multimodal_text", "parts": [{"content_type": "image_asset_pointer"}, "This?"]}}


@pytest.mark.parametrize(
    ("chat", "cause"),
    [
        (llama(a={"parent": "c"}), "form a cycle"),
        (llama(b={"parent": "gone"}), "follows 'gone', which is missing"),
        (llama(a={"extra": [{"type": "IMAGE"}]}), "type 'IMAGE'"),
        (open_webui(a={"parentId": "a"}), "form a cycle"),
        (open_webui(a={"files": [{"type": "image"}]}), "type 'image'"),
        (chatgpt() | {"current_node": "gone"}, "selected message 'gone' is missing"),
        (chatgpt() | {"mapping": dict.fromkeys(range(MAX_ITEMS + 1))}, "more than 100,000 messages"),
        (chatgpt(c={"metadata": {"attachments": [{"name": "a.pdf"}]}}), "type 'file'"),
        (claude(a={"files": [{"file_name": "a.png", "file_kind": "image"}]}), "type 'image'"),
        (lm_studio(asked=[{"type": "file", "fileType": "image"}]), "type 'image'"),
        (lm_studio() | {"messages": [{"versions": [], "currentlySelected": 0}]}, "selected version"),
        (ai_studio({"role": "user", "driveImage": {"id": "1"}}), "type 'driveImage'"),
    ],
)
def test_a_chat_is_refused_by_its_cause(saved, chat, cause):
    for reader in (read_conversation, read_prompts):
        with pytest.raises(BadInputError, match=cause):
            reader(saved(chat))


def test_a_long_branch_is_read_without_recursion(read):
    nodes = {str(at): {"parentId": at - 1 if at else None, "role": "user", "content": "a"} for at in range(5000)}
    assert len(read({"history": {"messages": nodes, "currentId": "4999"}})) == 5000


def test_chats_that_can_t_be_run_are_left_out_of_a_set_with_a_notice(saved, caplog):
    with_image = chatgpt()
    with_image["mapping"]["c"]["message"] |= IMAGE
    empty = {"title": None, "mapping": {}, "current_node": None}
    assert read_prompts(saved([empty, chatgpt(), with_image])) == [Prompt("Snow?", history=CHAT[:-1])]
    [notice] = caplog.messages
    assert "2 of the 3 chats" in notice
    assert "entry 1: it has no user message; 'Weather': a message has a part of type 'image_asset_pointer'" in notice


def zipped(path, files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize(
    "files",
    [
        {"conversations.json": json.dumps([chatgpt()] * 2), "user.json": "{}"},
        {f"export/conversations-00{number}.json": json.dumps([chatgpt()]) for number in range(2)},
        {f"2026_conv_{number}_weather.jsonl": as_lines(llama_lines(llama())).strip() for number in range(2)},
    ],
)
def test_an_export_is_read_from_its_zip(tmp_path, files):
    assert read_prompts(zipped(tmp_path / "all.zip", files)) == [Prompt("Snow?", history=CHAT[:-1])] * 2


@pytest.mark.parametrize(
    ("files", "method", "cause"),
    [
        ({"notes.txt": "Hello"}, zipfile.ZIP_DEFLATED, "a ZIP archive"),
        ({"conversations.json": " " * (MAX_CONVERSATION_BYTES + 1)}, zipfile.ZIP_DEFLATED, "more than the limit of 16"),
        ({"conversations.json": b"\xff"}, zipfile.ZIP_DEFLATED, "Can't unpack"),
        ({"conversations.json": "[]"}, zipfile.ZIP_BZIP2, "isn't Deflate"),
    ],
    ids=["other files", "too large", "no text", "bzip2"],
)
def test_another_zip_is_refused(tmp_path, files, method, cause):
    with pytest.raises(BadInputError, match=cause):
        read_conversation(zipped(tmp_path / "all.zip", files, method))


@given(st.randoms(use_true_random=False))
def test_a_mangled_export_is_refused_or_gives_text(saved, rng):
    for values, _ in EXPORTS.values():
        with suppress(BadInputError):
            for prompt in read_prompts(saved(*mangled(json.loads(json.dumps(values * 2)), rng))):
                "".join(prompt.conversation.texts).encode()
