"""Tokens and numbers as people read them."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache

SPACE = "\N{MIDDLE DOT}"
NEWLINE = "\N{DOWNWARDS ARROW WITH CORNER LEFTWARDS}"
TAB = "\N{RIGHTWARDS ARROW TO BAR}"
UNFINISHED = "\N{DOTTED CIRCLE}"  # stands for a character of which only a part is known

_FRACTIONS = {(1, 2): "½", (1, 3): "⅓", (2, 3): "⅔", (1, 4): "¼", (2, 4): "½", (3, 4): "¾"}
_STRAY_BYTES = re.compile("[\udc80-\udcff]+")
_MARKS = {" ": SPACE, "\n": NEWLINE, "\t": TAB}
_JOINERS = "\N{ZERO WIDTH JOINER}\N{ZERO WIDTH NON-JOINER}"
# Unlike overrides, embeddings and isolates, these act as one letter does, and right-to-left writing needs them.
_DIRECTION_MARKS = "\N{LEFT-TO-RIGHT MARK}\N{RIGHT-TO-LEFT MARK}\N{ARABIC LETTER MARK}"
_ARABIC_SIGNS = "\u0600\u0601\u0602\u0603\u0604\u0605\u06dd\u070f\u08e2"  # filed as formatting, but they have ink
_RIGHT_TO_LEFT_LETTER = re.compile("[\u05d0-\u05f2\u0620-\u08ff\ufb1d-\ufdc7\ufe70-\ufefc]")
_BEYOND_PLAIN_ASCII = re.compile(r"[^\t\n -~]")


def _code_point(letter: str) -> str:
    return f"‹U+{ord(letter):04X}›"


@lru_cache(maxsize=8192)
def _shown(letter: str) -> str:
    code = ord(letter)
    if 0xDC80 <= code <= 0xDCFF:  # a byte that is only part of a character
        return f"‹{code - 0xDC00:02X}›"
    noncharacter = code & 0xFFFE == 0xFFFE or 0xFDD0 <= code <= 0xFDEF
    control = unicodedata.category(letter) in ("Cc", "Cf", "Cs", "Zl", "Zp") and letter not in _JOINERS + _ARABIC_SIGNS
    return _code_point(letter) if control or noncharacter else letter


def harmless(text: str, within: str = "") -> str:
    """The text with controls and all that XML forbids spelt out, so that it can't steer a terminal or a layout.

    Direction marks stay where the text, or the longer one that it is `within`, has right-to-left letters.
    """
    if text.isprintable() or text.replace("\n", "").isprintable():
        return text
    kept = _DIRECTION_MARKS if _RIGHT_TO_LEFT_LETTER.search(within or text) else ""
    return _BEYOND_PLAIN_ASCII.sub(lambda found: found[0] if found[0] in kept else _shown(found[0]), text)


def one_line(text: str) -> str:
    """A name or a title, which mustn't start a line of its own either."""
    return harmless(text).replace("\n", NEWLINE).replace("\t", TAB)


def _marked(text: str) -> str:
    """The text with a mark for all that has no ink."""
    blank = not text.strip(f" {_JOINERS}\N{VARIATION SELECTOR-16}")
    letters = (
        _MARKS.get(letter) or (_code_point(letter) if blank or letter.isspace() else _shown(letter)) for letter in text
    )
    label = "".join(letters).replace("›‹", " ") or "‹›"
    # Without a letter to sit on, an accent or a vowel sign would sit on whatever is drawn before it.
    return UNFINISHED + label if unicodedata.category(label[0]).startswith("M") else label


def with_bytes(piece: bytes) -> str:
    """A token for the inspector: like `visible`, but a part of a character shows as its bytes."""
    return _marked(piece.decode(errors="surrogateescape"))


def letters_of(piece: bytes, before: bytes, after: bytes) -> Iterator[tuple[str, int, int]]:
    """Each letter that a token has a part in, how many of its bytes are the token's, and how many it has."""
    end = -len(before)
    for letter in (before + piece + after).decode(errors="surrogateescape"):
        size = len(letter.encode(errors="surrogateescape"))
        end += size
        owned = min(end, len(piece)) - max(end - size, 0)
        if owned > 0:
            yield letter, owned, size


@lru_cache(maxsize=8192)
def visible(piece: bytes, before: bytes = b"", after: bytes = b"") -> str:
    """A token for a chip, where spaces and newlines can be seen.

    A part of a character shows as its share of it, such as ⅔答, if the bytes on either side complete it.
    """
    text = "".join(
        _FRACTIONS.get((owned, size), "") + letter for letter, owned, size in letters_of(piece, before, after)
    )
    label = _marked(_STRAY_BYTES.sub(UNFINISHED, text))
    if _RIGHT_TO_LEFT_LETTER.search(label) and not label.isalpha():  # or a leading space would show at its end
        return f"\N{RIGHT-TO-LEFT MARK}{label}\N{RIGHT-TO-LEFT MARK}"
    return label


def finished_letters(piece: bytes, before: bytes) -> str:
    """The letters that a token finishes, given the bytes before it. Those of consecutive tokens join into the text."""
    text = (before + piece).decode(errors="ignore")
    return harmless(text[len(before.decode(errors="ignore")) :], text)


def quoted(piece: bytes, before: bytes = b"", after: bytes = b"") -> str:
    """A token for a sentence, where a word's leading space would only distract."""
    bare = piece.removeprefix(b" ") if piece.strip() else piece
    label = visible(bare, before if bare == piece else b"", after)
    if _RIGHT_TO_LEFT_LETTER.search(label):  # or it would swap places with the number or the token beside it
        return f"\N{LEFT-TO-RIGHT MARK}“{label}”\N{LEFT-TO-RIGHT MARK}"
    return f"“{label}”"


def percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.0%}"


def probability(value: float) -> str:
    if value == 0 or value >= 0.001:
        return f"{value:.3f}" if 0 < value < 0.1 or 0.995 <= value < 1 else f"{value:.2f}"
    return f"{value:.0e}".replace("e-0", "e-")


def chance(value: float) -> str:
    """A probability in everyday terms. Only the impossible reads 0%, and only the certain 100%."""
    if 0 < value < 0.001 or 0.999 < value < 1:
        return "<0.1%" if value < 0.5 else ">99.9%"
    return f"{value:.1%}" if 0 < value < 0.0995 or 0.99 < value < 1 else f"{value:.0%}"


def milliseconds(seconds: float) -> str:
    if 0 < seconds < 0.00005:
        return "<0.1 ms"
    return f"{seconds * 1000:.1f} ms" if seconds < 0.01 else f"{seconds * 1000:,.0f} ms"


def number(value: float | None, digits: int = 1, prefix: str = "") -> str:
    return "–" if value is None else f"{prefix}{value:.{digits}f}"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(words: Sequence[str], conjunction: str = "and") -> str:
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}" if len(words) > 1 else "".join(words)


def shortened(words: str, most: int) -> str:
    """Cut at a word's end, if it has more than so many characters."""
    return words if len(words) <= most else words[:most].rsplit(" ", 1)[0] + "…"


def short_name(model: str) -> str:
    return one_line(model.replace("\\", "/").rstrip("/").rpartition("/")[2].removesuffix("-Instruct"))
