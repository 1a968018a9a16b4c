"""When the user's own run has ended: how it went, in a sentence, and the offer to say why."""

from draftscope.app.analysis.labels import number, percent
from draftscope.app.analysis.plain_source import lent_plain, speculated
from draftscope.app.session.layout import Layout
from draftscope.app.session.notices import Notice, Notices
from draftscope.app.session.playback import Playback
from draftscope.app.trace.cursor import last_frame
from draftscope.app.trace.figures import run_figures
from draftscope.app.trace.trace import Trace

DIAGNOSIS = "why"


def _plain_words(trace: Trace) -> str:
    plain = lent_plain(trace)
    if plain is None:
        return "plain decoding"
    return "its passes without guesses" if plain.source == "own passes" else "plain decoding, which was timed apart"


def _guessing_words(trace: Trace) -> str:
    figures = run_figures(trace)
    if figures.drafted:
        return f", with {percent(figures.acceptance_rate)} of its guesses accepted"
    if trace.rounds_inferred:
        return f", with {number(figures.tokens_per_round)} tokens a round (inferred)"
    if figures.drafted is None:
        return ", and every token arrived alone" if trace.arrived_singly else ""
    return ", with no guesses"


def outcome_sentence(trace: Trace) -> str:
    figures = run_figures(trace)
    speed_up = last_frame(trace).speed_up if speculated(trace) else None
    if speed_up is not None:
        speed = f"went at {number(speed_up, 2, '×')} the speed of {_plain_words(trace)}"
    elif figures.tokens_per_s is not None:
        speed = f"wrote {number(figures.tokens_per_s)} tokens a second"
    else:
        speed = "has finished"
    return f"Your whole run {speed}{_guessing_words(trace)}."


class Outcome:
    """Makes the offer, and takes it back as soon as the user turns to something else."""

    def __init__(self, playback: Playback, layout: Layout, notices: Notices) -> None:
        self._playback = playback
        self._layout = layout
        self._notices = notices
        self._offered: tuple[Trace, Notice] | None = None
        for signal in (layout.changed, playback.state_changed):
            signal.connect(self._follow)

    def _is_in_view(self, trace: Trace) -> bool:
        layout = self._layout
        return trace is self._playback.trace and layout.now.page == "watch" and layout.shows_controls

    def offer(self, trace: Trace) -> None:
        """Offers the diagnosis of the run on show, but never in place of another notice."""
        view = self._layout.views[DIAGNOSIS]
        finished = trace.finished
        if finished and self._notices.current is None and self._is_in_view(trace) and view.is_filled_by(trace):
            notice = Notice(outcome_sentence(trace), offer=view.title, accept=self._open, is_quiet=True)
            self._offered = (trace, notice)
            self._notices.show(notice)

    def renew(self, trace: Trace) -> None:
        """Words a standing offer afresh, since the run's figures have changed."""
        if self._offered and self._offered[0] is trace and self._notices.current is self._offered[1]:
            self.withdraw()
            self.offer(trace)

    def withdraw(self) -> None:
        offered = self._offered
        self._offered = None
        if offered and self._notices.current is offered[1]:
            self._notices.dismiss()

    def _follow(self) -> None:
        if self._offered and not self._is_in_view(self._offered[0]):
            self.withdraw()

    def _open(self) -> None:
        self._playback.move(lambda frame: last_frame(frame.trace), jump=True)
        self._layout.show_view(DIAGNOSIS)
