import json
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, seed
from hypothesis import strategies as st
from msgspec.structs import replace

from draftscope.app.engine.engine import Engine
from draftscope.app.errors import BadInputError
from draftscope.app.models.gguf import names
from draftscope.app.models.gguf.opening import open_local
from draftscope.app.models.llamacpp import install
from draftscope.app.models.registry import format_of, local_models
from draftscope.app.progress import Monitor
from draftscope.app.session.jobs.job import Needs
from draftscope.app.session.jobs.preparing import Consent, prepare
from draftscope.app.session.model_choices import model_choices
from draftscope.app.settings.messages import Conversation, Message
from draftscope.app.settings.schema import Settings
from draftscope.app.tuning import flags
from draftscope.app.tuning.results import DraftConfig, DraftSource
from tests import tiny, tiny_gguf
from tests.tiny import load_target, run


@pytest.fixture
def pull(user, files):
    def pull(name, model=files.target, **layers):
        return tiny_gguf.write_ollama(user / ".ollama/models", name, model=Path(model), **layers)

    return pull


def prompt_of(engine, settings):
    target = load_target(engine, settings)
    return target.vocabulary.decode(target.encode_prompt(settings).ids)


def test_the_template_the_system_message_and_the_messages_make_the_prompt(engine, pull, llama, tmp_path):
    model = tiny_gguf.write(llama, tmp_path / "templated.gguf", template=tiny_gguf.TEMPLATE)
    opening = {"system": "own", "messages": [{"role": "user", "content": "q"}, {"role": "assistant", "content": "r"}]}
    template = "{{ range .Messages }}{{ .Role }}0{{ .Content }}1{{ end }}"
    settings = Settings(target=pull("layered:1b", model, template=template, **opening), drafter="none", prompt="hi")
    assert prompt_of(engine, settings) == "system0own1user0q1assistant0r1user0hi1"
    assert prompt_of(engine, replace(settings, raw=True)) == "hi"
    assert prompt_of(engine, replace(settings, target=pull("opened:1b", model, **opening))).startswith("SownUqArUhiA")


def test_a_fine_tune_runs_with_its_adapter(engine, pull, llama, files, tmp_path):
    merged = tiny_gguf.write(tiny_gguf.write_lora(llama, tmp_path / "lora"), tmp_path / "merged.gguf")
    name = pull("tuned:latest", adapter=tmp_path / "lora")
    long = replace(files, prompt=tiny.PROMPT * (740 // len(tiny.PROMPT)), max_new_tokens=60)  # its KV cache has to grow
    base, expected, tuned = (run(engine, replace(long, target=each)).tokens for each in (files.target, merged, name))
    assert tuned == expected != base
    assert "DRAFT.gguf" in flags.for_llama_cpp(DraftConfig(DraftSource("model", name), 3)).arguments


def test_an_adapter_that_doesn_t_fit_is_refused(engine, pull, files, tmp_path):
    tiny_gguf.write_lora(tiny.random_model(hidden_size=64), tmp_path / "lora")
    with pytest.raises(BadInputError, match=r"adapter of misfit:1b: .*incorrect shape"):
        run(engine, replace(files, target=pull("misfit:1b", adapter=tmp_path / "lora")))


def test_a_special_token_among_the_stop_strings_ends_a_reply_and_the_rest_is_noted(
    engine, pull, llama, files, tmp_path
):
    plain = replace(files, drafter="none")
    tokens = run(engine, plain).tokens
    place = next(place for place in range(3, len(tokens)) if tokens[place] not in tokens[:place])
    letters = [*tiny.LETTERS]
    letters[tokens[place]] = "<|pause|>"
    model = tiny_gguf.write(llama, tmp_path / "pausing.gguf", letters=letters)
    parameters = {"stop": ["<|pause|>", "User:"], "temperature": 0.6}
    name = pull("stopping:latest", model, params=parameters, projector="", draft="", license="")
    trace = run(engine, replace(plain, target="stopping"))
    assert trace.tokens == tokens[: place + 1]
    notes = "\n".join(engine.models.target.info.notes)
    assert all(part in notes for part in ("temperature = 0.6", "aren't: 'User:'.", "projector", "drafter", name))


def test_a_built_in_renderer_gives_way_to_the_file_s_template_or_is_refused(pull):
    model = open_local(pull("built:1b", template="{{ .Prompt }}", config={"renderer": "wren-2"}))
    assert "renderer `wren-2` is replaced" in model.notes[0]
    with pytest.raises(BadInputError, match="renderer `wren-2` can write"):
        model.chat_template(None).render(Conversation((Message("user", "hi"),)), None)


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        ({"hologram": ""}, "layer of the kind `hologram`.*--server http://localhost:11434 --target odd:1b"),
        ({"tensor": ""}, "Ollama's own engine"),
        ({"config": {"remote_host": "elsewhere"}}, "runs on another machine"),
        ({"adapter": "text"}, "adapter of odd:1b.*isn't a GGUF file"),
        ({"messages": "["}, "messages layer of Ollama's odd:1b"),
        ({"params": {"stop": 3}}, "params layer of Ollama's odd:1b"),
        ({"template": "x" * (2 << 20)}, "template layer .* larger than 1 MB"),
    ],
)
def test_a_layer_that_can_t_be_applied_is_refused_by_name(pull, layers, message):
    with pytest.raises(BadInputError, match=message):
        open_local(pull("odd:1b", **layers))


KEYS = st.sampled_from(["layers", "config", "mediaType", "digest", "stop", "role", "content", "renderer"])
VALUES = st.recursive(
    st.none() | st.integers() | st.sampled_from(["", "..", "\0", "x" * 300, "application/vnd.ollama.image.model"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


@seed(0)
@given(VALUES, st.sampled_from(["manifest", "digest", "config", "params", "messages"]))
def test_any_manifest_is_read_or_refused(pull, user, value, part):
    name = pull("any:1b", **({} if part in ("manifest", "digest") else {part: value}))
    manifest = user / ".ollama/models/manifests/registry.ollama.ai/library/any/1b"
    if part in ("manifest", "digest"):
        layer = {"mediaType": "application/vnd.ollama.image.model", "digest": value}
        manifest.write_text(json.dumps(value if part == "manifest" else {"layers": [layer]}))
    with suppress(BadInputError):
        assert open_local(name).ollama.name == name


@pytest.mark.parametrize(
    ("listed", "spellings"),
    [
        ("wren3.2:latest", ["wren3.2", "Wren3.2:LATEST", "library/wren3.2", "registry.ollama.ai/library/wren3.2"]),
        ("owner/wren:latest", ["owner/wren", "OWNER/wren:latest"]),
        ("hf.co/owner/Wren-GGUF:Q8_0", ["hf.co/owner/wren-gguf:q8_0"]),
    ],
)
def test_a_name_is_found_as_ollama_finds_it(pull, listed, spellings):
    pull(listed)
    for name in spellings:
        assert (format_of(name).label, open_local(name).notes) == ("GGUF", (f"This is Ollama's {listed}.",))


def test_a_path_and_a_cached_hub_model_keep_their_names(pull, user, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "wren").mkdir()
    (user / "hub/models--owner--wren/snapshots/abc").mkdir(parents=True)
    for name in ("wren", "owner/wren"):
        pull(f"{name}:latest")
        assert [format_of(each).label for each in (name, f"{name}:latest")] == ["safetensors", "GGUF"]


def test_a_tag_that_isn_t_pulled_is_refused_with_the_list(pull):
    pull("giant:70b")
    pull("wren:1b")
    assert names.opens("wren:3b")
    with pytest.raises(BadInputError, match=r"Ollama hasn't pulled wren:3b. It has wren:1b, giant:70b"):
        open_local("wren:3b")


def test_models_with_the_same_weights_are_each_listed(pull):
    pulled = [pull("base:latest"), pull("pirate:latest", system="Arr.")]
    assert [model.name for model in local_models()] == pulled


GEMMA = {"gemma3.attention.layer_norm_rms_epsilon": 1e-6}


@pytest.mark.parametrize(
    ("architecture", "fields", "shapes", "cause"),
    [
        ("gptoss", {}, None, "called `gptoss`"),
        ("gemma3", GEMMA, {"v.blk.0.attn_q.weight": (2, 2)}, "tensor `v.blk.0"),
        ("gemma3", {}, None, "lacks `gemma3.attention.layer_norm_rms_epsilon`"),
        ("gemma3", GEMMA, {"token_embd.weight": (60, 8)}, "more tokens than embeddings"),
        ("qwen35", {}, {"blk.0.ssm_dt": (2,)}, "tensor `blk.0.ssm_dt`"),
        ("qwen35", {"qwen35.rope.dimension_sections": [1, 2, 3]}, None, "three numbers"),
        ("lfm2", {}, {"output_norm.weight": (2,)}, "tensor `output_norm"),
    ],
)
def test_ollama_s_own_layout_is_refused_before_any_install(
    pull, files, tmp_path, monkeypatch, architecture, fields, shapes, cause
):
    monkeypatch.setattr(install, "problem", lambda: "Compile llama.cpp?")
    name = pull("own:4b", tiny_gguf.write_header(tmp_path / "own", architecture, fields, shapes=shapes))
    message = f"own layout.*{cause}.*--server http://localhost:11434 --target own:4b"
    for settings in (replace(files, target=name), replace(files, draft_model=name)):
        with pytest.raises(BadInputError, match=message):
            prepare(Needs(replace(settings, backend="llama.cpp")), Consent.NOTHING, Monitor())
        with pytest.raises(BadInputError, match=message):
            run(Engine(), settings)
    assert [choice.usable for choice in model_choices([]) if choice.name == name] == [False]


def test_a_file_with_only_harmless_marks_of_ollama_is_not_refused(user, tmp_path):
    fields = GEMMA | {"tokenizer.ggml.add_padding_token": False, "gemma3.rope.global.freq_base": 1e6}
    path = tiny_gguf.write_header(tmp_path / "gemma.gguf", "gemma3", fields, shapes={"token_embd.weight": (64, 8)})
    [note] = open_local(path).notes
    assert "gemma3.rope.global.freq_base" in note
