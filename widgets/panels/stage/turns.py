"""Above the text: which run is on show, and the other turns of its chat."""

from collections.abc import Iterator

from PySide6.QtWidgets import QSizePolicy, QWidget

from draftscope.app.analysis.labels import counted
from draftscope.app.library.entries import run_models, run_name
from draftscope.app.session.chat import all_turns
from draftscope.app.session.session import Session
from draftscope.app.trace.trace import Trace
from draftscope.widgets.controls.actions import ActionSet
from draftscope.widgets.controls.basic import ElidedLabel, combo, plain_tip, row


def _prompt_facts(trace: Trace) -> Iterator[str]:
    """What went into the model that the text doesn't show."""
    header = trace.header
    if header.thinking is not None:
        yield f"thinking {'on' if header.thinking else 'off'}"
    if results := sum(message.role == "tool" for message in header.settings.after_prompt):
        yield f"after {counted(results, 'tool result')}"
    if trace.prefill and trace.prefill.reused:
        yield f"{trace.prefill.reused:,} tokens were in the KV cache"


class RunHeader(QWidget):
    def __init__(self, session: Session, actions: ActionSet) -> None:
        super().__init__()
        self._session = session
        self._turns: tuple[Trace, ...] = ()
        self._shown: object = None
        self.origin = ElidedLabel("note")
        self.turns = combo("Turn of the chat", {})
        self.turns.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self.turns.setMinimumContentsLength(24)
        self.turns.activated.connect(lambda index: session.runs.show(self._turns[index]))
        self._chat_tools = [actions.tool(name, "flat") for name in ("edit-message", "regenerate")]
        layout = row(
            self.origin, self.turns, *self._chat_tools, actions.tool("maximize-text", "flat"), grow=self.origin
        )
        layout.setContentsMargins(6, 0, 0, 0)
        layout.setSpacing(2)
        self.setLayout(layout)
        for signal in (session.playback.state_changed, session.runs.changed, session.runner.changed):
            signal.connect(self._follow)
        self._follow()

    def _follow(self) -> None:
        session = self._session
        trace = self._session.playback.trace
        live = trace is session.runner.live
        recorded = session.runs.is_recording(trace)
        if self._shown == (state := (trace, live, len(session.runs.sources))):
            return
        self._shown = state
        header = trace.header
        origin = "Live" if live else f"Recording: {header.title}" if recorded else "Your run"
        self.origin.setText("  ·  ".join([origin, run_models(header), *_prompt_facts(trace)]))
        facts = [
            f"{role}: {each.name} {each.kernel}"
            for role, each in (("Target", header.target), ("Drafter", header.drafter))
        ]
        self.origin.setToolTip(plain_tip("\n".join([*facts, header.machine, *header.target.notes])))
        self._turns = all_turns(trace, session.runs.open)
        self.turns.clear()
        self.turns.addItems([run_name(turn.header) for turn in self._turns])
        self.turns.setCurrentIndex(self._turns.index(trace))
        self.turns.setVisible(len(self._turns) > 1)
        for each in self._chat_tools:
            each.setVisible(not recorded)
