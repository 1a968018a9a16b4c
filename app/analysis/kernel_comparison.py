"""One file on two kernels, in words: for the picture, the command and lessons."""

from collections.abc import Sequence

from draftscope.app.analysis.kernel_names import DRAFTSCOPE, owner_of
from draftscope.app.analysis.labels import counted, number, one_line
from draftscope.app.analysis.scene import Scene
from draftscope.app.analysis.view_info import Facts
from draftscope.app.drafters.kind import LLAMA_CPP
from draftscope.app.results import KernelComparison, KernelRuns, Result, Series, TextPair
from draftscope.app.trace.metrics import shared_length

BINDING = f"{LLAMA_CPP} ran through its Python binding, in Draftscope's loop"

_LONGEST_WORD = 24
_FACT_PREFIXES = {LLAMA_CPP: "llama", DRAFTSCOPE: "own"}


def cost_at(curve: Series, width: int) -> float | None:
    return dict(zip(curve.x, curve.y, strict=False)).get(width)


def speed_up_words(runs: KernelRuns) -> str:
    return number(runs.speed_up, 2)


def changes_words(runs: KernelRuns) -> str:
    """What guessing did to the text, to follow "the text"."""
    if runs.prompts == 1:
        return "changed" if runs.changed else "stayed the same"
    if runs.changed:
        return f"changed on {runs.changed:,} of {runs.prompts:,} prompts"
    return f"stayed the same on {'both' if runs.prompts == 2 else f'all {runs.prompts:,}'} prompts"


def parting_words(texts: TextPair) -> str:
    if texts.parts_at is None:
        return f"identical, all {counted(texts.tokens, 'token')}"
    return f"they part at token {texts.parts_at + 1:,}, {'a near-tie' if texts.near_tie else 'beyond rounding'}"


def plain_texts_words(comparison: KernelComparison) -> str:
    """How the kernels' plain texts compare with each other, once both are there."""
    if len(comparison.runs) < 2:
        return ""
    if comparison.plain_parts_at is None:
        return "The two kernels' plain texts are the same here, though each rounds in its own way."
    place = f"at token {comparison.plain_parts_at + 1:,}"
    return f"The two kernels' plain texts part from each other {place}, since each rounds in its own way."


def parting_letter(texts: TextPair) -> int | None:
    """The start of the word in which the two texts part."""
    if texts.parts_at is None:
        return None
    return word_start(texts.plain, shared_length(texts.plain, texts.speculative))


def word_start(text: str, letter: int) -> int:
    """Where the word at this letter starts. In writing without spaces, that is the letter itself."""
    earliest = max(0, letter - _LONGEST_WORD)
    blank = max(text.rfind(each, earliest, letter + 1) for each in " \n")
    return blank + 1 if 0 <= blank < letter else letter


def guesses_words(comparison: KernelComparison) -> str:
    count = f"{counted(comparison.k, 'guess', 'guesses')} a round" if comparison.k else "automatic k"
    return f"{count}, by {one_line(comparison.drafter)}"


def conclusion(curves: Sequence[Series], comparison: KernelComparison) -> str:
    costs = [f"{number(cost_at(each, comparison.width))} on {each.name}" for each in curves]
    sentences = [f"A pass over {comparison.width} tokens costs, in single ones, {' and '.join(costs)}."]
    for runs in comparison.runs:
        gain = f"guessing gives {speed_up_words(runs)} times plain speed"
        sentences.append(f"On {owner_of(runs.kernel)}, {gain}, and the text {changes_words(runs)}.")
    return " ".join(sentences)


def _marked(text: str, letter: int | None) -> str:
    return one_line(text if letter is None else f"{text[:letter]}>>>{text[letter:]}")


def report_lines(comparison: KernelComparison) -> list[str]:
    """The speeds and the texts, for a terminal."""
    if not comparison.runs:
        return []
    lines = [f"Greedy, with {guesses_words(comparison)}. {BINDING}."]
    for runs in comparison.runs:
        speeds = f"{number(runs.plain)} tokens/s plain, {number(runs.speculative)} speculative"
        lines.append(f"{runs.kernel} ({runs.software}): {speeds}, speed-up {speed_up_words(runs)}")
    lines += ["", f"The replies to “{one_line(comparison.prompt)}”"]
    for runs in comparison.runs:
        texts = runs.texts
        letter = parting_letter(texts)
        lines.append(f"{owner_of(runs.kernel)}: {parting_words(texts)}{'' if letter is None else ' (at >>>)'}")
        lines.append(f"  plain        {_marked(texts.plain, letter)}")
        lines.append(f"  speculative  {_marked(texts.speculative, letter)}")
    return [*lines, plain_texts_words(comparison)]


def _result_facts(result: Result, comparison: KernelComparison) -> dict[str, str]:
    facts = {"kernels_width": str(comparison.width)}
    for curve in result.series:
        facts[f"kernels_{_FACT_PREFIXES.get(curve.name)}_cost"] = number(cost_at(curve, comparison.width))
    for runs in comparison.runs:
        prefix = f"kernels_{_FACT_PREFIXES.get(owner_of(runs.kernel))}"
        facts[f"{prefix}_speed_up"] = speed_up_words(runs)
        facts[f"{prefix}_text"] = changes_words(runs)
    return {name: value for name, value in facts.items() if name in FACTS.help}


def _facts(scene: Scene) -> dict[str, str]:
    return _result_facts(scene.result, scene.result.kernels) if scene.result and scene.result.kernels else {}


FACTS = Facts(
    {
        "kernels_width": "the tokens in the pass that both kernels are compared at",
        **{
            f"kernels_{prefix}_{figure}": f"{meaning}, on {owner}'s kernels"
            for owner, prefix in _FACT_PREFIXES.items()
            for figure, meaning in (
                ("cost", "that pass's cost in single passes"),
                ("speed_up", "the speed-up"),
                ("text", "what guessing did to the text"),
            )
        },
    },
    _facts,
)
