import pytest
import torch
from msgspec.structs import replace

from draftscope.app.models.hub import download as hub
from draftscope.app.models.hub.tokenizer import HubVocabulary
from draftscope.app.models.learned.card import read_card
from draftscope.app.progress import Monitor
from draftscope.app.settings.presets import preset_named
from draftscope.app.settings.prompts import benchmark_prompts
from draftscope.app.storage.paths import RESOURCES
from draftscope.app.trace.cursor import last_frame
from tests import tiny

pytestmark = pytest.mark.weights

LIGHT = replace(
    preset_named("light").settings, k=4, device="cpu", max_new_tokens=32, prompt=benchmark_prompts()[4].text
)


@pytest.fixture(scope="module")
def expected():
    folder = hub.fetch(LIGHT.target, Monitor())
    chat = HubVocabulary(LIGHT.target, folder).tokenizer.apply_chat_template(
        LIGHT.conversation.as_openai()["messages"], add_generation_prompt=True
    )
    with torch.no_grad():
        yield chat["input_ids"], tiny.plain_generate(replace(LIGHT, target=str(folder)), chat["input_ids"])
    tiny.reference_model.cache_clear()


CHAIN, MTP, TREE = {}, {"drafter": "mtp"}, {"branches": 2}
EAGLE3 = {"drafter": "eagle3", "draft_model": ""}


@pytest.mark.parametrize(
    ("kernels", "ways"), [("auto", [CHAIN, MTP, TREE, EAGLE3 | TREE]), ("portable", [TREE]), ("stock", [MTP, EAGLE3])]
)
def test_smollm2_gives_transformers_plain_output(engine, expected, kernels, ways):
    for options in ways:
        trace = tiny.run(engine, replace(LIGHT, kernels=kernels, **options))
        assert (trace.header.prompt_ids, trace.tokens) == expected
        assert trace.totals[-1].accepted > 5


def test_the_bundled_head_is_wired_as_it_was_trained(engine):
    card = read_card(RESOURCES / "heads" / "SmolLM2-360M-Instruct")
    trace = tiny.run(
        engine, replace(LIGHT, drafter="mtp", k=1, prompt=benchmark_prompts()[1].text, max_new_tokens=64), baseline=True
    )
    assert card.fingerprint == engine.models.target.fingerprint()
    assert trace.totals[-1].hit_rate > 0.5
    assert last_frame(trace).same_as_plain


def test_the_eagle3_preset_finds_its_bundled_head_wired_as_it_was_trained(engine):
    settings = replace(preset_named("eagle3").settings, k=1, device="cpu", max_new_tokens=64)
    trace = tiny.run(engine, replace(settings, prompt=benchmark_prompts()[1].text), baseline=True)
    assert trace.totals[-1].hit_rate > 0.55
    assert last_frame(trace).same_as_plain


def test_characters_split_over_tokens_join_up():
    vocabulary, text = HubVocabulary(LIGHT.target, hub.fetch(LIGHT.target, Monitor())), "🦙 推测解码 नमस्ते\n\tx"
    pieces = [vocabulary.piece(token) for token in vocabulary.encode(text)]
    assert b"".join(pieces).decode() == text
    assert any(piece.decode(errors="ignore") == "" for piece in pieces)
