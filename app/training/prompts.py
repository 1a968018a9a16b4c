"""Varied prompts from templates, for a target to answer when the user brings none."""

import json
import random
import re
from collections.abc import Sequence

from draftscope.app.storage.paths import RESOURCES

_SLOT = re.compile(r"\{(\w+)\}")
_CODE_BLOCK = re.compile(r"```python\n(.*?)(?:\n\n\n|\n\n#|\n```)", re.DOTALL)
_SENTENCES = re.compile(r"^[A-Z][^\n`]{120,330}[.!?](?=\s|$)", re.MULTILINE)
_NUMBERS = {"small": (2, 9), "medium": (10, 60), "large": (80, 480)}
_TYPO_SHARE = 0.06


def _with_typos(text: str, rng: random.Random) -> str:
    def spoil(word: re.Match[str]) -> str:
        cut = rng.randrange(1, len(word[0]) - 1)
        return word[0][:cut] + word[0][cut + 1 :] if rng.random() < _TYPO_SHARE else word[0]

    return re.sub(r"[a-z]{5,}", spoil, text)


def templated_prompts(count: int, earlier_answers: Sequence[str], rng: random.Random) -> list[str]:
    """Prompts from the templates.

    Those for editing quote the target's earlier answers, which teaches a head to copy.
    """
    recipe = json.loads((RESOURCES / "training-prompts.json").read_bytes())
    code = [block for answer in earlier_answers for block in _CODE_BLOCK.findall(answer) if 80 < len(block) < 400]
    passages = [passage for answer in earlier_answers for passage in _SENTENCES.findall(answer)]
    fillers: dict[str, list[str]] = recipe["fillers"] | {"code": code, "passage": passages, "flawed": passages}

    def fill(slot: re.Match[str]) -> str:
        if slot[1] in _NUMBERS:
            return str(rng.randint(*_NUMBERS[slot[1]]))
        text = rng.choice(fillers[slot[1]])
        return _with_typos(text, rng) if slot[1] == "flawed" else text

    kinds = list(recipe["kinds"].values())
    prompts: list[str] = []
    while len(prompts) < count:
        template = rng.choice(rng.choices(kinds, [kind["weight"] for kind in kinds])[0]["templates"])
        if all(slot in _NUMBERS or fillers[slot] for slot in _SLOT.findall(template)):
            prompts.append(_SLOT.sub(fill, template))
    return prompts
