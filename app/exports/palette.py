"""The one palette, for the window and for exports. Blue and vermilion stay apart for colour-blind eyes."""

from dataclasses import dataclass

from draftscope.app.analysis.fidelity import is_users
from draftscope.app.analysis.plain_run import guesses_in_rounds
from draftscope.app.analysis.things import Thing
from draftscope.app.trace.events import Header
from draftscope.app.trace.rounds import Fate
from draftscope.app.trace.trace import Trace

# The four states of a token, each by the fate that stands for it. The other fates are forms of these.
LEGEND = {
    Fate.DRAFTED: "drafted",
    Fate.ACCEPTED: "accepted",
    Fate.REJECTED: "rejected",
    Fate.CORRECTION: "the target’s own",
}


def legend_of(header: Header) -> dict[Fate, str]:
    """A user's code may write a token that the target wouldn't."""
    return LEGEND | {Fate.CORRECTION: "the rule’s own"} if is_users(header) else LEGEND


def states_in(trace: Trace) -> list[Fate]:
    """Those that this run's tokens can have."""
    if trace.rounds_inferred:
        return [fate for fate in LEGEND if fate is not Fate.REJECTED]
    if "guesses" in trace.lacks:
        return []
    return list(LEGEND) if guesses_in_rounds(trace) else [Fate.CORRECTION]


_COLOUR_NAMES = {
    Fate.DRAFTED: "purple",
    Fate.ACCEPTED: "blue",
    Fate.REJECTED: "vermilion",
    **dict.fromkeys((Fate.DISCARDED, Fate.REVOKED), "pale_vermilion"),
    **dict.fromkeys((Fate.CORRECTION, Fate.BONUS), "amber"),
}
_THING_COLOUR_NAMES = {
    **dict.fromkeys((Thing.DRAFTER, Thing.GUESSES, Thing.GUESS, Thing.Q), "purple"),
    **dict.fromkeys((Thing.TARGET, Thing.P, Thing.ACCEPTED), "blue"),
    **dict.fromkeys((Thing.RESIDUAL, Thing.OWN_TOKEN), "amber"),
    **dict.fromkeys((Thing.CHANCE, Thing.DRAW), "green"),
}


@dataclass(frozen=True)
class Palette:
    dark: bool
    window: str
    panel: str
    line: str
    text: str
    muted: str
    blue: str
    vermilion: str
    amber: str
    green: str
    purple: str
    pale_vermilion: str

    def of(self, fate: Fate) -> str:
        colour: str = getattr(self, _COLOUR_NAMES.get(fate, "muted"))
        return colour

    def of_thing(self, thing: Thing) -> str:
        colour: str = getattr(self, _THING_COLOUR_NAMES.get(thing, "text"))
        return colour

    @property
    def series(self) -> tuple[str, ...]:
        return self.blue, self.vermilion, self.green, self.purple, self.amber, self.muted


LIGHT = Palette(
    dark=False,
    window="#eef1f5",
    panel="#ffffff",
    line="#d3dae3",
    text="#17212e",
    muted="#5a6676",
    blue="#0869b8",
    vermilion="#cf4a08",
    amber="#b87c00",
    green="#00825f",
    purple="#a2559b",
    pale_vermilion="#a9725a",
)
DARK = Palette(
    dark=True,
    window="#0f141b",
    panel="#19212c",
    line="#323e4e",
    text="#edf1f6",
    muted="#9ba8b8",
    blue="#56aef5",
    vermilion="#ff8247",
    amber="#f2c04a",
    green="#38cfa0",
    purple="#d795d0",
    pale_vermilion="#b98b76",
)
