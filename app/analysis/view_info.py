"""The part of a view's declaration that needs no Qt, for the session, its actions and lessons."""

from dataclasses import dataclass
from typing import Literal

from draftscope.app.trace.events import Detail
from draftscope.app.trace.trace import Trace

_WORDING: dict[Detail, str] = {
    "guesses": "which tokens were guessed",
    "guess text": "the text of rejected guesses",
    "tokens": "each token by itself",
    "token counts": "the number of tokens in each chunk",
    "token ids": "token ids",
    "prompt": "the prompt's tokens",
    "probabilities": "the models' probabilities",
    "phase times": "the times of drafting and verifying",
    "times": "timings",
    "caches": "the lengths of the caches",
    "temperature": "the temperature",
    "seed": "the seed",
}


@dataclass(frozen=True, kw_only=True)
class ViewInfo:
    name: str  # for --view, and in lessons
    title: str
    help: str
    order: int = 100  # among the tabs and in menus
    place: Literal["picture", "text", "side", "export"] = "picture"  # "export": in the window it is part of another
    needs: tuple[Detail, ...] = ()
    hides_future: bool = False  # the text then keeps back the current round, which would give the answer away

    def lacking(self, trace: Trace) -> str:
        """Why it can't draw this trace, if it can't."""
        missing = [_WORDING[detail] for detail in self.needs if detail in trace.lacks]
        return f"This view needs {' and '.join(missing)}, which the server doesn't tell." if missing else ""
