import pickle
import random
from itertools import count, product

import pytest

from draftscope.app.errors import BadInputError
from draftscope.app.models.gguf.files import ModelFiles
from draftscope.app.models.gguf.header import read_header
from draftscope.app.models.gguf.ollama_manifest import OllamaModel
from draftscope.app.models.gguf.opening import GgufModel
from draftscope.app.models.gguf.tokenizer.pre_tokenizers import PRE_TOKENIZERS
from draftscope.app.models.gguf.tokenizer.vocabulary import open_vocabulary, unsupported_reason
from draftscope.app.settings.schema import Settings
from scripts.check_tokenizers import differences, open_ours, pairs_across_characters, random_texts, telltale_fields
from scripts.check_tokenizers import write_vocabulary as write_file
from tests.extras import require_llama_cpp

BYTES = [f"<0x{byte:02X}>" for byte in range(256)]
SMALL = {
    "model": "gpt2",
    "pre": "gpt-2",
    "tokens": ["a", "b", "ab", "Ġ", "?", "Ā", "<s>", "<|im_end|>", "<stop>"],
    "token_type": [1, 1, 1, 1, 1, 1, 3, 1, 4],
    "merges": ["a b"],
    "bos_token_id": 6,
}
PIECES = {"model": "llama", "tokens": ["<unk>", "<s>", "</s>", "▁", "a", "▁a"], "token_type": [2, 3, 3, 1, 1, 1]}
# Spellings by which llama.cpp overrules a token's type, and some that it takes as they are.
KNOWN = """
    <|im_end|> <|eot_id|> <|end|> <|call|> <|return|> <|flush|> <|channel|> <|tool_response> <|plamo:eos|>
    <|fim_pad|> <reponame> <|file_sep|> <PRE> <fim_suffix> <think> <think>> [x] 你好 ▁<b>
"""


@pytest.fixture
def write(tmp_path):
    numbers = count()

    def written(fields):
        stated = {key: value for key, value in fields.items() if value is not None}
        return write_file(tmp_path / f"{next(numbers)}.gguf", **stated)

    return written


def random_fields(rng, letters, mark):
    """Tokens of every type, with flags and ids that are set, left out or out of range."""
    words = ["".join(each) for length in (2, 3, 4) for each in product(f"ab{mark}é", repeat=length)]
    known = ["<unk>", "<s>", "</s>", "<|endoftext|>", *rng.sample(KNOWN.split(), 12), "", "x\0y"]
    plain = [*letters, *rng.sample(words, 150)]
    tokens = [*known, *plain]
    fields = {
        "tokens": tokens,
        "token_type": [
            *rng.choices((0, 1, 2, 3, 4, 5, 9), k=len(known)),
            *(6 if "0x" in each else 1 for each in plain),
        ],
        "general.name": rng.choice(("Phi-3 mini", "Other")),
    }
    for flag in ("add_bos_token", "add_eos_token", "add_space_prefix"):
        fields[flag] = rng.choice((True, False, None))
    for role in ("bos", "eos", "eot", "eom", "fim_pad", "prefix"):
        fields[f"{role}_token_id"] = rng.choice((rng.randrange(len(known)), len(tokens), None))
    return fields


def own_texts(rng, fields):
    parts = [*fields["tokens"][:18], *"aaaaabbbbb     ééé\n\tz" * 3]
    return ["".join(rng.choices(parts, k=rng.randrange(30))) for _ in range(40)]


@pytest.mark.parametrize("name", {row: name for name, row in PRE_TOKENIZERS.items()}.values())
def test_each_pre_tokenizer_cuts_as_llama_cpp_s_does(write, name):
    require_llama_cpp()
    pairs = pairs_across_characters(
        b" \t\n\r'/.+`aAsSle1\x80\x85\xa0\xa9\xbf", b" \t\n\r'/.+`aAsSle1\xc2\xc3\xcc\xe2\xe3\xe4\xf0"
    )
    path = write({"pre": name, **telltale_fields(pairs)})
    assert list(differences(path, random_texts(open_ours(path)[0], 60))) == []


@pytest.mark.parametrize("seed", range(12))
def test_random_byte_level_vocabularies_equal_llama_cpp_s(write, seed):
    """They lack letters, and have merges that repeat, make no token or are no pairs."""
    require_llama_cpp()
    rng = random.Random(seed)
    fields = random_fields(rng, rng.sample("abĠĊÃ©", 5), "Ġ")
    symbols = ["".join(each) for length in (1, 1, 1, 2) for each in product("abĠÃ©", repeat=length)]
    merges = [" ".join(rng.choices(symbols, k=rng.choice((1, 2, 2, 2, 2, 3)))) for _ in range(200)]
    path = write(fields | {"model": "gpt2", "pre": rng.choice(("llama-bpe", "qwen2", None)), "merges": merges})
    assert list(differences(path, own_texts(rng, fields))) == []


@pytest.mark.parametrize("seed", range(12))
def test_random_sentencepiece_vocabularies_equal_llama_cpp_s(write, seed):
    """Scores tie, and some tokens are made of letters that are none."""
    require_llama_cpp()
    rng = random.Random(seed)
    fields = random_fields(rng, [*BYTES, *rng.sample("ab▁é", 3), " "], "▁")
    scores = [float(rng.randrange(-9, 2)) for _ in fields["tokens"]] if seed else None
    path = write(fields | {"model": "llama", "scores": scores})
    assert list(differences(path, [*own_texts(rng, fields), *random_texts(open_ours(path)[0], 20)])) == []


def test_a_character_that_is_newer_than_llama_cpp_s_tables_is_no_letter():
    assert PRE_TOKENIZERS["gpt-2"].split("a\U0002ebf0b\U00010d4ac") == ["a\U0002ebf0b", "\U00010d4a", "c"]


def test_odd_text(write):
    vocabulary, _ = open_ours(write(SMALL))
    assert [vocabulary.encode(text) for text in ("", "a\ud800b", "a\0b", "aéb")] == [[], [0, 4, 1], [0, 5, 1], [0, 1]]
    assert vocabulary.encode("ab" * 50_000) == [2] * 50_000
    spaced, _ = open_ours(write(SMALL | {"pre": "deepseek-llm"}))
    assert spaced.encode(" " * 50_000 + "1") == [3] * 50_000


def test_a_character_without_a_token_or_bytes_is_named(write):
    vocabulary, _ = open_ours(write(PIECES))
    assert vocabulary.tokenizer.encode("a a</s>a") == [1, 5, 5, 2, 5]
    with pytest.raises(BadInputError, match="no token for 'é'"):
        vocabulary.encode("aé")


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"model": "rwkv"}, "its tokenizer, rwkv, is one that only llama.cpp has"),
        ({"pre": "kimi-k2"}, "its pre-tokenizer, kimi-k2, is one that only llama.cpp has"),
        ({"tokenizer.ggml.metaspace.prepend_scheme": "first"}, "start of a text"),
        ({"tokenizer.chat_template": "chatml"}, "only the name 'chatml'"),
        ({"model": None}, "doesn't say what kind"),
        ({"merges": None}, "no merges"),
        ({"merges": [1, 2]}, "no merges"),
        ({"tokens": [1, 2]}, "no tokens"),
        ({"tokens": ["a", "b", "a"]}, "'a' more than once"),
        ({"tokens": [b"a", b"\xff"]}, "aren't UTF-8"),
        ({"token_type": [1, 1]}, "token_type covers 2 of its 9 tokens"),
        ({"token_type": ["1"] * 9}, "token_type doesn't hold"),
        ({"token_type": [6] * 9}, "a byte's token"),
        ({"model": "llama", "scores": [0.0]}, "scores covers 1 of"),
        ({"model": "llama", "scores": [float("nan")] * 9}, "scores doesn't hold"),
        ({"bos_token_id": 9, "add_bos_token": True}, "lacks the token that it puts around"),
        ({"eos_token_id": "2"}, "eos_token_id has the wrong type"),
        ({"tokens": ["[PAD]", "<|fim_pad|>"]}, "[PAD] and <|fim_pad|> have one role"),
        ({"tokens": ["ab", "ba"], "token_type": [4, 4]}, "'ab' and 'ba' can overlap"),
    ],
)
def test_what_can_t_be_matched_has_a_reason(write, change, reason):
    path = write(SMALL | change)
    assert reason in unsupported_reason(read_header(path))
    with pytest.raises(BadInputError, match=f"Can't read the vocabulary of {path.name}"):
        open_ours(path)


def test_the_first_token_comes_once_in_a_chat(write):
    template = "{{ bos_token }}{{ messages[0].content }}"
    vocabulary, _ = open_ours(write(SMALL | {"add_bos_token": True, "tokenizer.chat_template": template}))
    assert vocabulary.encode_prompt(Settings(prompt="ab")).ids == [6, 2]


def test_ollama_s_stop_strings_end_a_reply_if_they_are_tokens(write):
    path = write(SMALL)
    ollama = OllamaModel("small", path, (), None, "", "", (), stops=("<stop>", "ab"), notes=())
    _, ends, [note] = open_vocabulary("small", GgufModel(ModelFiles([read_header(path)]), ollama, ()))
    assert ends == {7, 8}
    assert note.endswith("these aren't: 'ab'.")


@pytest.mark.parametrize("fields", [SMALL, PIECES])
def test_a_copy_of_the_tokenizer_works_without_the_file(write, fields):
    path = write(fields)
    tokenizer = open_ours(path)[0].tokenizer
    ids = tokenizer.encode("a a<s>")
    pickled = pickle.dumps(tokenizer)
    path.unlink()
    copy = pickle.loads(pickled)
    assert copy.encode("a a<s>") == ids
    assert copy.decode(ids, skip_special_tokens=True).strip() == "a a"


def test_a_draft_shares_its_target_s_tokens_only_if_they_are_the_same(write):
    target, _ = open_ours(write(SMALL))
    draft, _ = open_ours(write(SMALL))
    other, _ = open_ours(write(SMALL | {"tokens": ["b", "a", *SMALL["tokens"][2:]]}))
    assert draft.added is target.added
    assert target.difference(draft) is None
    assert "2 ids differ" in target.difference(other)
