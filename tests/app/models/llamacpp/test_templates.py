import pytest
from msgspec.structs import replace

from draftscope.app.decoding.model import NO_TEMPLATE_NOTE
from draftscope.app.errors import BadInputError
from draftscope.app.settings.messages import Conversation, Message, Tool
from tests import tiny, tiny_gguf


@pytest.fixture
def with_template(engine, llama, files, tmp_path):
    def load(template):
        settings = replace(files, target=tiny_gguf.write(llama, tmp_path / "chat.gguf", template=template), prompt="hi")
        return tiny.load_target(engine, settings), settings

    return load


def test_a_file_thinks_by_default_as_it_does_in_llama_server(with_template):
    model, settings = with_template(tiny_gguf.TEMPLATE)

    def prompt(**options):
        ids, thinking, _ = model.encode_prompt(replace(settings, **options))
        return model.vocabulary.decode(ids), thinking

    assert [prompt(), prompt(thinking="on"), prompt(thinking="off")] == [
        ("UhiA1", True),
        ("UhiA1", True),
        ("UhiA0", False),
    ]
    assert [prompt(system="be"), prompt(raw=True)] == [("SbeUhiA1", True), ("hi", None)]


def test_a_template_s_name_stands_for_llama_cpp_s_format(with_template):
    template = with_template("mistral-v7-tekken")[0].vocabulary.template
    long = "é" * 5000
    chat = (Message("developer", "Dutch"), Message("user", long), Message("assistant", "A"), Message("user", "B"))
    expected = f"[SYSTEM_PROMPT]Dutch[/SYSTEM_PROMPT][INST]{long}[/INST]A</s>[INST]B[/INST]"
    assert template.render(Conversation(chat), None) == (expected, None, ())
    assert "left out the tools" in template.render(Conversation(chat, (Tool("look"),)), None).notes[0]
    with pytest.raises(BadInputError, match="can't hold tool calls"):
        template.render(Conversation((*chat, Message("tool", "R"))), None)


def test_an_unknown_name_is_refused(with_template):
    model, settings = with_template("acme-v9")
    with pytest.raises(BadInputError, match="only the name 'acme-v9'"):
        model.encode_prompt(settings)


def test_a_file_without_a_template_says_so(with_template):
    model, settings = with_template(None)
    assert model.encode_prompt(settings) == ([7, 8], None, (NO_TEMPLATE_NOTE,))


def test_settings_that_a_file_has_no_use_for_are_named(engine, files):
    header = tiny.run(engine, replace(files, kernels="stock", draft_int8=True, max_new_tokens=2)).header
    assert "The kernels `stock` don't apply to a GGUF file." in header.target.notes
    assert "A GGUF draft model isn't quantized further." in header.drafter.notes
