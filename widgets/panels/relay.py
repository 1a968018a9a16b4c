"""The dialog that starts watching a server's chats, and the strip that shows them."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QSpinBox, QWidget

from draftscope.app.analysis.labels import counted
from draftscope.app.servers.messages import DEFAULT_PORT
from draftscope.app.session.session import Session
from draftscope.widgets.controls.actions import ActionSet
from draftscope.widgets.controls.basic import column, label, row
from draftscope.widgets.controls.dialog import FormDialog
from draftscope.widgets.panels.server import server_fields


class RelayDialog(FormDialog):
    def __init__(self, parent: QWidget, session: Session) -> None:
        self.address, self.key = server_fields(session)
        self.port = QSpinBox(minimum=0, maximum=65535, value=DEFAULT_PORT)
        self.port.setSpecialValueText("any free one")
        intro = (
            "Point a chat client or a coding agent at this port in place of your server. "
            "Each reply then appears here as it is written, and every chat is saved in the library."
        )
        entries: dict[str, QWidget] = {"Your server": self.address, "API key": self.key, "Port to listen on": self.port}
        super().__init__(parent, "Watch chats", intro, entries, "Start")
        self.accepted.connect(
            lambda: session.relay.start(self.address.text().strip(), self.port.value(), self.key.text())
        )


class RelayBar(QFrame):
    def __init__(self, session: Session, actions: ActionSet) -> None:
        super().__init__()
        self._relay = session.relay
        self.setObjectName("banner")
        self.where = label(role="note", wrap=True)
        self.totals = label(wrap=True)
        self.where.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        layout = row(column(self.where, self.totals), actions.button("stop-watching"), margin=6)
        layout.setStretch(0, 1)
        self.setLayout(layout)
        self._relay.changed.connect(self._follow)
        self.hide()

    def _follow(self) -> None:
        listening = self._relay.listening
        totals = self._relay.totals
        self.setVisible(listening is not None)
        self.where.setText(listening.in_words if listening else "")
        self.totals.setVisible(totals is not None)
        if totals:
            kinds = "; ".join(
                f"{kind} {tally.tokens_per_round:.2f}"
                for kind, tally in totals.by_kind.items()
                if tally.drafted and tally.tokens_per_round
            )
            by_kind = f" Tokens a round by kind: {kinds}." if kinds else ""
            self.totals.setText(
                f"{counted(totals.overall.replies, 'reply', 'replies')}: {totals.overall.in_words}.{by_kind}"
            )
