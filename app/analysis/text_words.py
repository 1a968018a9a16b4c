"""The words of the text: the prompt's, and each round's as far as the cursor has told it."""

from itertools import takewhile

from draftscope.app.analysis.fidelity import mechanism_of, warning_of
from draftscope.app.analysis.paragraphs import Word
from draftscope.app.analysis.recent_text import fate_of, own_prompt, state_of
from draftscope.app.analysis.token_labels import token_of
from draftscope.app.rules.rule import Mechanism
from draftscope.app.trace.cursor import Frame, step_of
from draftscope.app.trace.events import Header
from draftscope.app.trace.rounds import Fate, Phase, TokenRef
from draftscope.app.trace.trace import Trace

_MEANINGS = {
    Fate.DRAFTED: "Drafted: a guess that hasn't been judged yet.",
    Fate.ACCEPTED: "Accepted: a guess that passed the target's check.",
    Fate.REJECTED: "Rejected: a guess that didn't pass the target's check.",
    Fate.DISCARDED: "Discarded: it followed a guess that wasn't accepted, so it was never judged.",
    Fate.CORRECTION: "Correction: the target's own token, in place of a rejected guess.",
    Fate.BONUS: "Bonus: the target's own token, which the same pass gives after the last accepted guess.",
    Fate.PLAIN: "Plain: the target's own token, from a pass without guesses.",
}
_OF_UNKNOWN_RULES = {
    Fate.ACCEPTED: "Accepted: a guess that the rule kept.",
    Fate.REJECTED: "Rejected: a guess that the rule didn't keep.",
    Fate.DISCARDED: "Discarded: it lies beyond what the rule kept.",
    Fate.CORRECTION: "Correction: the token that the rule wrote in place of a rejected guess.",
    Fate.BONUS: "Bonus: the token that the rule added after the last accepted guess.",
    Fate.PLAIN: "Plain: a token from a pass without guesses.",
}
_OF_BLOCKS = {
    Fate.ACCEPTED: "Accepted: a guess within the longest prefix that passed its test.",
    Fate.DISCARDED: "Discarded: it lies beyond the longest prefix that passed its test.",
}
_OF_LENIENCE = {Fate.ACCEPTED: "Accepted: a guess that passed the lenient test, which changes the output."}

INFERRED_MEANINGS = {
    Fate.DRAFTED: "Drafted: a guess that will be accepted. The others never leave the server.",
    Fate.ACCEPTED: "Accepted: it arrived together with the token after it, so one pass gave both.",
    Fate.CORRECTION: "The target's own: the last of the tokens that arrived together, or one that came alone.",
}


def fate_meaning(header: Header, fate: Fate) -> str:
    mechanism = mechanism_of(header)
    if mechanism is Mechanism.UNKNOWN:
        return (_MEANINGS | _OF_UNKNOWN_RULES)[fate]
    if mechanism is Mechanism.BLOCK:
        return (_MEANINGS | _OF_BLOCKS)[fate]
    return (_MEANINGS | _OF_LENIENCE if warning_of(header) else _MEANINGS)[fate]


def meaning(trace: Trace, word: Word) -> str:
    """A word's finer fate, for a tooltip. There is none for the prompt, or where a server didn't tell."""
    if word.fate in (Fate.PROMPT, Fate.PLAIN):
        return ""
    if trace.rounds_inferred:
        return INFERRED_MEANINGS.get(word.fate, INFERRED_MEANINGS[Fate.CORRECTION])
    return fate_meaning(trace.header, fate_of(trace, word.ref) if word.ref.kind == "output" else word.fate)


def _last_tool_results(trace: Trace) -> list[str]:
    """What an agent's model is answering, when the user's message lies further back."""
    messages = takewhile(lambda message: message.role == "tool", reversed(trace.header.settings.after_prompt))
    return [message.content.strip() for message in messages][::-1]


def prompt_words(trace: Trace, with_template: bool) -> list[Word]:
    header = trace.header
    ids = header.prompt_ids
    slots = range(len(ids)) if with_template else own_prompt(trace)
    words = [
        Word(TokenRef(-1, "prompt", slot), ids[slot], Fate.PROMPT, slot, trace.pieces.get(ids[slot], b""))
        for slot in slots
    ]
    if not words:
        return []

    def start_line(text: str = "") -> None:
        piece = (b"" if words[-1].piece.endswith(b"\n") else b"\n") + text.encode(errors="replace")
        words.append(words[-1]._replace(position=None, piece=piece))

    if len(slots) < len(ids) or "prompt" in header.lacks:  # or else the tokens on show hold the results
        for result in _last_tool_results(trace):
            start_line(f"Tool result: {result}")
    if not header.settings.raw:
        start_line()
    return words


def _word(trace: Trace, ref: TokenRef, token: int, fate: Fate, position: int | None) -> Word:
    if position is None:
        return Word(ref, token, fate, None, *token_of(trace, ref))
    return Word(ref, token, state_of(trace, fate, ref.round), position, trace.pieces[token])


def prefill_words(trace: Trace) -> list[Word]:
    first = trace.tokens[: trace.tokens_after(0)]
    return [_word(trace, TokenRef(-1, "output", 0), token, Fate.PLAIN, len(trace.header.prompt_ids)) for token in first]


def round_words(frame: Frame) -> list[Word]:
    """The round's accepted guesses, the likeliest chain of guesses beyond them, and the target's own token.

    Once the round is committed, only the rejected guess is left of that chain.
    """
    trace = frame.trace
    index = frame.round_index
    round_ = frame.round
    assert round_ is not None
    guesses = round_.guesses
    position = len(trace.header.prompt_ids) + trace.tokens_after(index)

    def guess(slot: int, at: int | None = None) -> Word:
        return _word(trace, TokenRef(index, "guess", slot), guesses[slot].token, frame.guess_fate(slot), at)

    path = [slot for slot in round_.path if frame.guess_fate(slot) is Fate.ACCEPTED]
    tip = path[-1] if path else -1
    beyond = [slot for slot in round_.likeliest_after(tip) if slot < frame.shown_guesses]
    if frame.phase == Phase.COMMIT:
        beyond = [slot for slot in beyond[:1] if slot in round_.rejected]
    words = [guess(slot, position + offset) for offset, slot in enumerate(path)]
    words += map(guess, beyond)
    if frame.settled and round_.judged and round_.judged.choice:
        ref = TokenRef(index, "output", tip + 1)
        words.append(_word(trace, ref, round_.judged.choice.token, round_.output_fate(tip + 1), position + len(path)))
    return words


def committed_words(trace: Trace, index: int) -> list[Word]:
    return round_words(Frame(trace, step_of(index, Phase.COMMIT)))
