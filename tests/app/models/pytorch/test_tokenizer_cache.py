import json
import pickle
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from draftscope.app.errors import BadInputError
from draftscope.app.models.pytorch import tokenizer_cache
from draftscope.app.models.pytorch.loading import open_source
from draftscope.app.progress import Monitor
from draftscope.app.settings.messages import Message
from draftscope.app.settings.schema import Settings

PLAIN = (
    "{% for m in messages %}\n  {{ m.role[0] + m['content'] | trim }}{{ eos_token }}\n{% endfor %}{{ enable_thinking }}"
)
DATED = "{% if strftime_now is defined %}{{ strftime_now('%Y') }}{% endif %}{{ messages[-1] | tojson }}"


@pytest.fixture
def folder(pair, tmp_path):
    return Path(shutil.copytree(pair.target, tmp_path / "model"))


def opened(folder):
    return open_source(str(folder), Monitor(), lean_on_cpu=True)


def needs_transformers(source):
    return "tokenizer" in vars(source.vocabulary)


@pytest.mark.parametrize("template", [PLAIN, DATED, ""])
def test_a_remembered_model_reads_as_transformers_reads_it(folder, template):
    (folder / "chat_template.jinja").write_text(template)
    first, second = opened(folder), opened(folder)
    real, kept = first.vocabulary, second.vocabulary
    assert (needs_transformers(first), needs_transformers(second)) == (True, False)
    for name in ("size", "added", "special", "end_tokens", "entries"):
        assert getattr(kept, name) == getattr(real, name)
    assert [*map(kept.piece, range(real.size + 1))] == [*map(real.piece, range(real.size + 1))]
    assert (second.config.fields, second.config.stored_dtype) == (first.config.fields, first.config.stored_dtype)
    for name in ("model_type", "hidden_size", "head_dim", "rope_parameters", "tie_word_embeddings", "eos_token_id"):
        assert getattr(second.config.text, name) == getattr(first.config.text, name)

    @settings(max_examples=25)
    @given(
        st.lists(st.text(max_size=8), min_size=1, max_size=3), st.booleans(), st.sampled_from(["default", "on", "off"])
    )
    def agree(texts, raw, thinking):
        history = tuple(Message("user", f"a{text}") for text in texts)
        chat = Settings(prompt="b", history=history, raw=raw, thinking=thinking)
        ids = real.encode_prompt(chat).ids
        assert (kept.encode_prompt(chat).ids, kept.decode(ids)) == (ids, real.decode(ids))
        if template and not raw:
            switch = {} if thinking == "default" else {"enable_thinking": thinking == "on"}
            messages = chat.conversation.as_openai()["messages"]
            assert ids == real.tokenizer.apply_chat_template(messages, add_generation_prompt=True, **switch).input_ids

    agree()
    assert not needs_transformers(second)
    assert pickle.loads(pickle.dumps(kept.tokenizer)).encode("abc") == real.tokenizer.encode("abc")


def test_a_template_s_refusal_is_still_explained(folder):
    (folder / "chat_template.jinja").write_text("{{ raise_exception('no system turns') }}")
    opened(folder)
    with pytest.raises(BadInputError, match="no system turns"):
        opened(folder).vocabulary.encode_prompt(Settings(prompt="a"))


def test_a_changed_model_or_a_damaged_description_is_read_anew(folder):
    opened(folder)
    fields = json.loads((folder / "config.json").read_bytes())
    (folder / "config.json").write_text(json.dumps(fields | {"rms_norm_eps": 0.25}))
    assert opened(folder).config.text.rms_norm_eps == 0.25
    stored = tokenizer_cache._entry(folder, "").path
    stored.write_bytes(stored.read_bytes()[:-9])
    assert needs_transformers(opened(folder))
    assert not needs_transformers(opened(folder))
    assert needs_transformers(open_source(str(folder), Monitor()))
