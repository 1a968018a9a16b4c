"""The migration of older trace files as they load. Nothing else knows of an earlier format."""

import re
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from draftscope.app.results import bundled_result
from draftscope.app.trace.events import FORMAT_VERSION, Event, Header, Paired, Tagged, Widths
from draftscope.app.trace.flattened_chats import restored_chat
from draftscope.app.trace.trace import Trace

PROVISIONAL_NOTE = "The speed-up is provisional: plain decoding was timed on only a few passes, before the run."

_LAB_SERIES = {"auto": "tuned kernels", "graphs": "tuned kernels", "stock": "stock kernels"}


class Provisional(Tagged, frozen=True):
    """Format 1's speed of a few plain passes before the run."""

    tokens_per_s: Annotated[float, Meta(ge=1e-6, le=1e9)]


StoredEvent = Event | Provisional


def _lab_widths(header: Header) -> Widths | None:
    """The bundled lab result's costs, if it timed the same target on the same machine and kernels."""
    lab = bundled_result("width")
    if (header.target.name, header.machine) == (lab.target, lab.machine):
        for series in lab.series:
            if series.name == _LAB_SERIES.get(header.settings.kernels):
                return Widths(dict(zip(map(int, series.x), series.y, strict=True)), from_lab=True)
    return None


def migrated_header(stored: Header) -> Header:
    lacks = stored.lacks
    # Before format 3, a trace without guesses and ids held uncounted chunks, and didn't say so.
    if stored.version < 3 and {"guesses", "token ids"} <= set(lacks):
        lacks = tuple(dict.fromkeys((*lacks, "tokens", "token counts")))
    target = stored.target
    # Before format 3, only a GPU's kernel label told the dtype, as in "cuda bfloat16".
    if stored.version < 3 and (on_gpu := re.match(r"(?:cuda|mps) (b?float16)\b", target.kernel)):
        target = replace(target, dtype=on_gpu[1])
    settings = restored_chat(stored.settings) if stored.version < 3 else stored.settings
    return replace(stored, version=FORMAT_VERSION, lacks=lacks, target=target, settings=settings)


class TraceMigration:
    """Builds a trace of the current format from the events of any."""

    def __init__(self, stored: Header) -> None:
        self._trace = Trace(migrated_header(stored))
        self._provisional: Provisional | None = None
        if stored.version == 1 and (widths := _lab_widths(stored)):  # format 1 timed no widths
            self._trace.append(widths)

    def append(self, event: StoredEvent) -> None:
        if isinstance(event, Provisional):
            self._provisional = event
        else:
            self._trace.append(event)

    def finish(self) -> Trace:
        """The trace. A provisional speed becomes one plain pass and a note, unless the run has a better one."""
        trace = self._trace
        if self._provisional and trace.plain_speed is None:
            trace.append(Paired(1 / self._provisional.tokens_per_s, stand_in=True))
            target = replace(trace.header.target, notes=(*trace.header.target.notes, PROVISIONAL_NOTE))
            trace.header = trace.events[0] = replace(trace.header, target=target)
        return trace
