"""How byte-level BPE cuts a text into words before it merges, by the name in `tokenizer.ggml.pre`.

Where llama.cpp departs from a model's own pattern, these follow llama.cpp. `scripts/check_tokenizers.py` checks each.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import regex

from draftscope.app.models.gguf.tokenizer.characters import without_newer

_WIDE_SPACE = regex.compile(r"[^\S\x00-\x7f]")


def _cuts(pattern: str, text: str, cuts: list[int]) -> Iterator[int]:
    """Adds the ends of every match. No match reaches over an earlier cut, or looks past it."""
    compiled = regex.compile(pattern)
    for start, end in pairwise(cuts):
        yield start
        for match in compiled.finditer(text[start:end]):
            yield start + match.start()
            yield start + match.end()
    yield len(text)


class PreTokenizer(NamedTuple):
    patterns: tuple[str, ...]  # each cuts further what those before it left
    ignores_merges: bool = False  # for a word that is a token
    adds_first: bool = False  # unless the header says otherwise

    def split(self, text: str) -> list[str]:
        seen = _WIDE_SPACE.sub("\v", text)  # to llama.cpp's patterns these are white space, and in no range
        classified = without_newer(seen)
        cuts = [0, len(text)]
        for pattern in self.patterns:
            cuts = list(dict.fromkeys(_cuts(pattern, classified if r"\p{" in pattern else seen, cuts)))
        return [text[start:end] for start, end in pairwise(cuts)]


_SPACES = r"\s+(?!\S)|\s+"
_GPT2 = r"'(?:[stmd]|re|ve|ll)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|" + _SPACES
_CONTRACTION = r"'(?:[sStTmMdD]|[rRvV][eE]|[lL][lL])"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_OTHERS = r"[^\s\p{L}\p{N}]+[\r\n]*"
_OTHERS_OR_PATH = r"[^\s\p{L}\p{N}]+[\r\n/]*"
_DIGIT = r"\p{N}"
_THREE_DIGITS = r"\p{N}{1,3}"
_WORD = rf"{_CONTRACTION}|{_LEAD}\p{{L}}+"
# llama.cpp tells upper from lower case only in ASCII.
_UPPER = r"[^\P{L}a-z]|\p{M}"
_LOWER = r"[^\P{L}A-Z]|\p{M}"
_CASED_WORD = rf"(?:{_LEAD}(?:{_UPPER})*(?:{_LOWER})+|{_LEAD}(?:{_UPPER})+(?:{_LOWER})*)"
_DEEPSEEK_CJK = r"[\u0800-\u9fa5\uac00-\ud7ff]+"
_DEEPSEEK_LETTERS = (
    r"A-Za-z\u00b5\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u01ba\u01bc-\u01bf\u01c4-\u0293\u0295-\u02af\u0370-\u0373\u0376"
    r"\u0377\u037b-\u037d\u037f\u0386\u0388-\u038a\u038c\u038e-\u03a1\u03a3-\u03f5\u03f7-\u0481\u048a-\u052f"
    r"\u0531-\u0556\u10a0-\u10c5\u13a0-\u13f5\u13f8-\u13fd\u1c90-\u1cba\u1cbd-\u1cbf\u1d00-\u1d2b\u1d6b-\u1d77"
    r"\u1d79-\u1d9a\u1e00-\u1f15\u1f18-\u1f1d\u1f20-\u1f45\u1f48-\u1f4d\u1f50-\u1f57\u1f59\u1f5b\u1f5d\u1f5f-\u1f7d"
    r"\u1f80-\u1fb4\u1fb6-\u1fbc\u1fbe\u1fc2-\u1fc4\u1fc6-\u1fcc\u1fd0-\u1fd3\u1fd6-\u1fdb\u1fe0-\u1fec\u1ff2-\u1ff4"
    r"\u1ff6-\u1ffc\u2102\u2107\u210a-\u2113\u2115\u2119-\u211d\u2124\u2126\u2128\u212a-\u212d\u212f-\u2134\u2139"
    r"\u213c-\u213f\u2145-\u2149\u214e\u2183\u2184\u2c00-\u2c7b\u2c7e-\u2ce4\u2ceb-\u2cee\u2cf2\u2cf3\ua640-\ua66d"
    r"\ua680-\ua69b\ua722-\ua76f\ua771-\ua787\ua78b-\ua78e\uab70-\uabbf\ufb00-\ufb06\ufb13-\ufb17\uff21-\uff3a"
    r"\uff41-\uff5a\U00010400-\U0001044f\U000104b0-\U000104d3\U000104d8-\U000104fb\U00010c80-\U00010cb2"
    r"\U00010cc0-\U00010cf2\U000118a0-\U000118df\U0001e900-\U0001e943"
)


def _words(word: str = _WORD, number: str = _THREE_DIGITS, others: str = _OTHERS) -> str:
    """GPT-4's pattern, of which most later ones change a part."""
    return rf"{word}|{number}| ?{others}|\s*[\r\n]+|{_SPACES}"


_ROWS = {
    "default": PreTokenizer((r"[\p{P}$+<=>^~|]+", _GPT2, r"\p{N}+", "[0-9]{3}")),
    "falcon": PreTokenizer((r"[\p{P}$+<=>^~|`]+", _GPT2, "[0-9]{3}")),
    "gpt-2 phi-2 mpt olmo jais trillion granite-docling gigachat a.x-4.0 mellum": PreTokenizer((_GPT2,)),
    "smollm starcoder refact command-r codeshell exaone minerva-7b": PreTokenizer((_DIGIT, _GPT2)),
    "llama-bpe llama3 llama-v3 falcon3 falcon-h1 midm-2.0 lfm2": PreTokenizer(
        (_words(),), ignores_merges=True, adds_first=True
    ),
    "dbrx smaug-bpe": PreTokenizer((_words(),)),
    "minicpm5": PreTokenizer((_THREE_DIGITS, _words(number=r"\p{N}+")), ignores_merges=True),
    "qwen2 deepseek-r1-qwen stablelm2 megrez kormo hunyuan": PreTokenizer((_words(number=_DIGIT),)),
    "qwen35": PreTokenizer(
        (_words(rf"{_CONTRACTION}|{_LEAD}[\p{{L}}\p{{M}}]+", _DIGIT, r"[^\s\p{L}\p{M}\p{N}]+[\r\n]*"),)
    ),
    "seed-coder": PreTokenizer((_words(number=_DIGIT, others=r"[^\s\p{L}\p{N}]+"),)),
    "tekken pixtral": PreTokenizer(
        (_words(_CASED_WORD, _DIGIT, _OTHERS_OR_PATH),), ignores_merges=True, adds_first=True
    ),
    "gpt-4o llama4": PreTokenizer((_words(f"{_CASED_WORD}(?:{_CONTRACTION})?", others=_OTHERS_OR_PATH),)),
    "deepseek-coder": PreTokenizer((r"[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", _DEEPSEEK_CJK, _DIGIT)),
    "deepseek-llm": PreTokenizer(
        (
            r"[\r\n]",
            rf"\s?[{_DEEPSEEK_LETTERS}]+",
            r"\s?[!-/:-~\uff01-\uff0f\uff1a-\uff5e\u2018-\u201f\u3000-\u3002]+",
            r"(?<!\s)\s++\Z",  # tried once for a run of spaces, and not from each of them
            _DEEPSEEK_CJK,
            r"\p{N}+",
        )
    ),
}
PRE_TOKENIZERS = {name: row for names, row in _ROWS.items() for name in names.split()}
