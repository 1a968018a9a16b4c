"""The dialog that starts watching a server's chats, and the strip that shows them."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QLineEdit, QSpinBox, QWidget

from draftscope.app.analysis.label_words import verdict
from draftscope.app.analysis.labelled import MAX_LABEL
from draftscope.app.analysis.labels import counted
from draftscope.app.servers.messages import DEFAULT_PORT, WatchTotals
from draftscope.app.session.session import Session
from draftscope.widgets.controls.actions import ActionSet
from draftscope.widgets.controls.basic import ElidedLabel, button, column, label, plain_tip, row
from draftscope.widgets.controls.dialog import FormDialog
from draftscope.widgets.panels.server import server_fields

_LABEL_TIP = "Names the replies from now on. Give another whenever you change your server's setup, to compare the two."


def _label_field(text: str, placeholder: str) -> QLineEdit:
    field = QLineEdit(text, placeholderText=placeholder, maxLength=MAX_LABEL)
    field.setAccessibleName("Label")
    field.setToolTip(plain_tip(_LABEL_TIP))
    return field


class RelayDialog(FormDialog):
    def __init__(self, parent: QWidget, session: Session) -> None:
        self._relay = session.relay
        self.address, self.key = server_fields(session)
        self.port = QSpinBox(minimum=0, maximum=65535, value=DEFAULT_PORT)
        self.port.setSpecialValueText("any free one")
        self.label = _label_field(session.relay.label, "such as “off” or “draft model”, to compare them")
        intro = (
            "Point a chat client or a coding agent at this port in place of your server. "
            "Each reply then appears here as it is written, and every chat is saved in the library."
        )
        entries: dict[str, QWidget] = {
            "Your server": self.address,
            "API key": self.key,
            "Port to listen on": self.port,
            "Label": self.label,
        }
        super().__init__(parent, "Watch chats", intro, entries, "Start")
        self.accepted.connect(self._start)

    def _start(self) -> None:
        self._relay.set_label(self.label.text())
        self._relay.start(self.address.text().strip(), self.port.value(), self.key.text())


def _totals_in_words(totals: WatchTotals) -> str:
    replies = counted(totals.overall.replies, "reply", "replies")
    under = f" under “{totals.label}”" if totals.label else ""
    guessed = {kind: tally for kind, tally in totals.by_kind.items() if tally.guessed and tally.tokens_per_round}
    kinds = "; ".join(f"{kind} {tally.tokens_per_round:.2f}" for kind, tally in guessed.items())
    by_kind = f" Tokens a round by kind: {kinds}." if kinds and len(totals.by_kind) > 1 else ""
    return f"{replies}{under}: {totals.overall.in_words}.{by_kind}"


class RelayBar(QFrame):
    def __init__(self, session: Session, actions: ActionSet) -> None:
        super().__init__()
        self._relay = relay = session.relay
        self.setObjectName("banner")
        self.where = label(role="note", wrap=True)
        self.where.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.totals = label(wrap=True)
        self.verdict = ElidedLabel("term")
        self.caption = label("Label", "aside")
        self.label = _label_field("", "none")
        self.label.setFixedWidth(self.fontMetrics().averageCharWidth() * 22)
        self.label.editingFinished.connect(lambda: relay.set_label(self.label.text()))
        self.label.returnPressed.connect(self.label.clearFocus)
        self.compare = actions.button("compare-labels")
        self.stop = actions.button("stop-watching")
        self.dismiss = button("Dismiss", relay.dismiss)
        top = row(self.where, self.caption, self.label, self.compare, self.stop, self.dismiss, grow=self.where)
        layout = column(top, self.totals, self.verdict, margin=6)
        layout.setSpacing(2)
        self.setLayout(layout)
        relay.changed.connect(self._follow)
        self.hide()

    def _follow(self) -> None:
        relay = self._relay
        listening = relay.listening
        totals = relay.totals
        self.setVisible(bool(listening or totals))
        self.where.setText(listening.in_words if listening else "Watching has stopped. The replies are in the library.")
        for control in (self.caption, self.label, self.stop):
            control.setVisible(listening is not None)
        self.dismiss.setVisible(listening is None)
        if not self.label.isModified() or not self.label.hasFocus():
            self.label.setText(relay.label)
        self.totals.setVisible(totals is not None)
        self.totals.setText(_totals_in_words(totals) if totals else "")
        comparison = relay.latest_comparison
        self.compare.setVisible(bool(relay.comparisons))
        self.verdict.setVisible(comparison is not None)
        self.verdict.setText(verdict(comparison) if comparison else "")
        self.verdict.setToolTip(plain_tip(self.verdict.text()))
