"""Which page and which views are on show."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from psygnal import Signal

from draftscope.app.analysis.view_info import Shows, ViewInfo, first_showing
from draftscope.app.trace.trace import Trace

Page = Literal["watch", "compare", "lab", "runs", "exercise"]

TEXT = "text"
NUMBERS = "numbers"
CHARTS = "charts"
INSPECTOR = "inspector"
CODE = "code"
MACHINE = "machine"
# Beside an exercise's editor: two tabs of its own, and the views that fit there.
HANDOUT = "handout"
CHECK = "check"
EXERCISE_VIEWS = (MACHINE, CODE, INSPECTOR)
TABS = 5  # the first pictures have a tab and a number key each, and the rest are under More


@dataclass(frozen=True)
class Arrangement:
    page: Page = "watch"
    picture: str = MACHINE  # the user's choice, which waits while a run can't fill it
    side: str = CHARTS
    wide: str = ""  # a wide side view, which covers `side` for as long as it is open
    maximized: str = ""  # the one view that has the stage to itself
    drawer_open: bool = False
    presenting: bool = False
    presented: tuple[str, ...] = (TEXT, NUMBERS)  # beside the picture
    dictated: tuple[str, ...] | None = None  # by a lesson's step
    highlight: str | None = None
    exercise_tab: str = HANDOUT
    unfilled: frozenset[str] = frozenset()  # the views that the run on show has nothing for


def _without(names: tuple[str, ...], name: str) -> tuple[str, ...]:
    return tuple(each for each in names if each != name)


class Layout:
    changed = Signal()
    # Commands for whichever widget shows the text or the picture.
    text_scrolled = Signal(int)
    picture_zoomed = Signal(float)
    picture_panned = Signal(int, int)
    pane_resized = Signal(str, int)
    guess_edit_wanted = Signal()

    def __init__(self, views: Iterable[ViewInfo]) -> None:
        self.views = {view.name: view for view in views}
        self.now = Arrangement()

    def named(self, place: str) -> list[str]:
        return [name for name, view in self.views.items() if view.place == place]

    def offers(self, name: str) -> bool:
        return name not in self.now.unfilled

    def pane_of(self, name: str) -> str:
        """Where a view goes on the stage: the text, the numbers, "side" or "picture"."""
        return name if name in (TEXT, NUMBERS) else "side" if self.views[name].place == "side" else "picture"

    def is_on_stage(self, name: str) -> bool:
        """Whether it is a view of one run. The others have pages of their own."""
        return name in self.views and self.views[name].shows is Shows.RUN

    def view_showing(self, subject: Shows) -> str:
        """The view of such a subject that a lesson's step names, or else the usual one."""
        dictated = [self.views[name] for name in self.now.dictated or () if name in self.views]
        return first_showing(subject, [*dictated, *self.views.values()])

    def set(self, **changes: Any) -> None:
        before = self.now
        self.now = replace(self.now, **changes)
        if self.now != before:
            self.changed.emit()

    def follow(self, trace: Trace) -> None:
        """Notes which views the run on show can fill."""
        on_stage = [view for view in self.views.values() if view.shows is Shows.RUN]
        self.set(unfilled=frozenset(view.name for view in on_stage if not view.is_filled_by(trace)))

    def _pictures(self) -> list[str]:
        """Those on offer. If there are none, the first stays, to say what the run lacks."""
        pictures = self.named("picture")
        return list(filter(self.offers, pictures)) or pictures[:1]

    @property
    def _own_picture(self) -> str:
        if self.offers(self.now.picture):
            return self.now.picture
        return max(self._pictures(), key=lambda name: self.views[name].stands_in)  # of equal ones, the first

    @property
    def _own_side(self) -> str:
        return next((name for name in (self.now.wide, self.now.side) if name and self.offers(name)), CHARTS)

    def _wanted(self) -> list[str]:
        now = self.now
        if now.dictated is not None:
            return [name for name in now.dictated if self.is_on_stage(name)]
        if now.presenting:
            beside = dict.fromkeys((*now.presented, now.wide))
            return [self._own_picture, *(name for name in beside if name and self.offers(name))]
        return [self._own_picture, TEXT, NUMBERS, self._own_side]

    @property
    def shown(self) -> Sequence[str]:
        now = self.now
        if now.page == "exercise":
            return (now.exercise_tab, TEXT) if now.exercise_tab in EXERCISE_VIEWS else ()
        if now.maximized and (self.offers(now.maximized) or now.maximized in (now.dictated or ())):
            return (now.maximized,)
        wanted = self._wanted()
        if now.maximized and self.pane_of(now.maximized) == "picture":
            return tuple(wanted[:1])
        if any(self.views[name].wide for name in wanted):  # it has the side pane to itself
            return tuple(name for name in wanted if self.views[name].wide or self.pane_of(name) != "side")
        return tuple(wanted)

    @property
    def picture(self) -> str:
        """The picture on show, which needn't be the user's own choice."""
        return next((name for name in self.shown if self.pane_of(name) == "picture"), self._own_picture)

    @property
    def side(self) -> str:
        """Likewise, the view beside it."""
        return next((name for name in self.shown if self.pane_of(name) == "side"), self._own_side)

    @property
    def shows_controls(self) -> bool:
        return not self.now.presenting and self.now.dictated is None and self.now.page != "exercise"

    @property
    def shows_code(self) -> bool:
        return CODE in self.shown

    @property
    def hides_future(self) -> bool:
        return any(self.views[name].hides_future for name in self.shown if name in self.views)

    def show_view(self, name: str) -> None:
        """Brings a view forward in its own pane, also over what a lesson's step shows there."""
        now = self.now
        if now.page == "exercise" and name in EXERCISE_VIEWS:
            self.set(exercise_tab=name)
            return
        pane = self.pane_of(name)
        rivals = [other for other in self.views if self.pane_of(other) == pane]
        maximized = name if now.maximized in rivals else ""
        if self.views[name].wide:
            rivals = [other for other in rivals if self.views[other].wide]
            choice = {} if now.dictated else {"wide": name}
        else:
            choice = {"picture": name} if pane == "picture" else {"side": name, "wide": ""}
        dictated = now.dictated and (*(each for each in now.dictated if each not in rivals), name)
        self.set(page="watch", dictated=dictated, maximized=maximized, **choice)

    def toggle_wide(self, name: str) -> None:
        """Opens a wide side view, or closes it and uncovers what was there."""
        now = self.now
        if name not in self.shown:
            self.show_view(name)
        elif now.dictated is None:
            self.set(maximized="", wide="", presented=_without(now.presented, name))
        else:
            self.set(maximized="", dictated=_without(now.dictated, name) or (self._own_picture,))

    def turn_picture(self, offset: int) -> None:
        pictures = self._pictures()
        here = pictures.index(self.picture) if self.picture in pictures else min(0, -offset)
        self.show_view(pictures[(here + offset) % len(pictures)])

    def toggle_maximized(self, name: str) -> None:
        self.set(page="watch", maximized="" if self.now.maximized == name else name)

    def toggle_presented(self, name: str) -> None:
        presented = self.now.presented
        self.set(presented=_without(presented, name) if name in presented else (*presented, name))
