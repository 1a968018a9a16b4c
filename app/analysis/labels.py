"""Tokens and numbers as people read them."""

import codecs
import unicodedata

SPACE, NEWLINE, TAB = "\N{MIDDLE DOT}", "\N{DOWNWARDS ARROW WITH CORNER LEFTWARDS}", "\N{RIGHTWARDS ARROW TO BAR}"

_MARKS = {" ": SPACE, "\n": NEWLINE, "\t": TAB}
_JOINERS = "\N{ZERO WIDTH JOINER}\N{ZERO WIDTH NON-JOINER}"


def _shown(letter: str) -> str:
    if "\udc80" <= letter <= "\udcff":  # a byte that is only part of a character
        return f"‹{ord(letter) - 0xDC00:02X}›"
    invisible = unicodedata.category(letter) in ("Cc", "Cf", "Zl", "Zp") and letter not in _JOINERS
    return f"‹U+{ord(letter):04X}›" if invisible else letter


def harmless(text: str) -> str:
    """With control characters spelt out, so that a model's text can't steer a terminal or a layout."""
    return text if text.isprintable() else "".join(letter if letter in "\n\t" else _shown(letter) for letter in text)


def visible(piece: bytes) -> str:
    """A token for a chip: spaces, newlines and partial characters can all be seen."""
    text = piece.decode(errors="surrogateescape")
    return "".join(_MARKS.get(letter) or _shown(letter) for letter in text).replace("›‹", " ") or "‹›"


def running_text(piece: bytes, partial: bytes) -> tuple[str, bytes]:
    """A token within a text, given the unfinished character before it, and the one that it leaves unfinished.

    The tokens that begin a character show their bytes, and the one that completes it shows the character.
    """
    text, used = codecs.utf_8_decode(partial + piece, "replace", False)
    rest = (partial + piece)[used:]
    return harmless(text) + (visible(rest[-len(piece) :]) if rest else "") or visible(piece), rest


def quoted(piece: bytes) -> str:
    """A token for a sentence, where a word's leading space would only distract."""
    return f"“{visible(piece.removeprefix(b' ') if piece.strip() else piece)}”"


def percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.0%}"


def probability(value: float) -> str:
    if value == 0 or value >= 0.001:
        return f"{value:.3f}" if 0 < value < 0.1 or 0.995 <= value < 1 else f"{value:.2f}"
    return f"{value:.0e}".replace("e-0", "e-")


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:.1f} ms" if seconds < 0.01 else f"{seconds * 1000:,.0f} ms"


def number(value: float | None, digits: int = 1, prefix: str = "") -> str:
    return "–" if value is None else f"{prefix}{value:.{digits}f}"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def short_name(model: str) -> str:
    return model.replace("\\", "/").rstrip("/").rpartition("/")[2].removesuffix("-Instruct")
