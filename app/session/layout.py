"""Which page and which views are on show."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from psygnal import Signal

from draftscope.app.analysis.view_info import Shows, ViewInfo, first_showing

Page = Literal["watch", "compare", "lab", "runs"]

TEXT = "text"
NUMBERS = "numbers"
CHARTS = "charts"
INSPECTOR = "inspector"


@dataclass(frozen=True)
class Arrangement:
    page: Page = "watch"
    picture: str = "machine"
    side: str = CHARTS
    maximized: str = ""  # the one view that has the stage to itself
    drawer_open: bool = False
    presenting: bool = False
    presented: tuple[str, ...] = (TEXT, NUMBERS)  # beside the picture
    dictated: tuple[str, ...] | None = None  # by a lesson's step
    highlight: str | None = None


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

    @property
    def shown(self) -> Sequence[str]:
        now = self.now
        if now.maximized:
            return (now.maximized,)
        if now.dictated is not None:
            return [name for name in now.dictated if self.is_on_stage(name)]
        return (now.picture, *(now.presented if now.presenting else (TEXT, NUMBERS, now.side)))

    @property
    def picture(self) -> str:
        """The picture on show, which in a lesson needn't be the user's own choice."""
        return next((name for name in self.shown if self.views[name].place == "picture"), self.now.picture)

    @property
    def shows_controls(self) -> bool:
        return not self.now.presenting and self.now.dictated is None

    @property
    def hides_future(self) -> bool:
        return any(self.views[name].hides_future for name in self.shown if name in self.views)

    def show_view(self, name: str) -> None:
        """Brings a view forward in its own pane, also over what a lesson's step shows there."""
        now = self.now
        place = self.views[name].place
        rivals = [other for other in self.named(place) if other not in (TEXT, NUMBERS)]
        dictated = now.dictated and (*(each for each in now.dictated if each not in rivals), name)
        changes = {
            "picture" if place == "picture" else "side": name,
            "maximized": name if now.maximized in rivals else "",
        }
        self.set(page="watch", dictated=dictated, **changes)

    def turn_picture(self, offset: int) -> None:
        pictures = self.named("picture")
        self.show_view(pictures[(pictures.index(self.picture) + offset) % len(pictures)])

    def toggle_maximized(self, name: str) -> None:
        self.set(page="watch", maximized="" if self.now.maximized == name else name)

    def toggle_presented(self, name: str) -> None:
        presented = self.now.presented
        self.set(
            presented=tuple(each for each in presented if each != name) if name in presented else (*presented, name)
        )
