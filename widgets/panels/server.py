"""Connecting to the user's own engine."""

from functools import partial

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QLineEdit, QWidget

from draftscope.app.analysis.labels import harmless
from draftscope.app.session.connection import ServerOffer, find_offer
from draftscope.app.session.jobs.job import Job
from draftscope.app.session.jobs.jobs import Jobs
from draftscope.app.session.session import Session
from draftscope.widgets.controls.basic import button, combo, holder, label, row
from draftscope.widgets.controls.dialog import FormDialog

_USUAL_SERVER = "http://localhost:8080"
_LOADED_ONE = {"": "Whichever is loaded"}
_POLL_MS = 60


def server_fields(session: Session) -> tuple[QLineEdit, QLineEdit]:
    key = QLineEdit(session.setup.api_key, placeholderText="if it asks for one; never stored")
    key.setEchoMode(QLineEdit.EchoMode.Password)
    return QLineEdit(session.setup.chosen.server or _USUAL_SERVER), key


class ConnectDialog(FormDialog):
    """The address is asked only on a click, so that a key never goes to one that is half typed."""

    def __init__(self, parent: QWidget, session: Session) -> None:
        self._session = session
        self._offer: ServerOffer | None = None
        self._asking: object = None  # the work whose answer is awaited
        self._connecting = False
        self.address, self.key = server_fields(session)
        self.model = combo("Model", {})
        self.model.setPlaceholderText("Choose a model")
        self.refresh = button("List models", self._ask)
        self.refresh.setAutoDefault(False)
        self.remark = label(role="note", wrap=True)
        intro = "Prompts then go to your llama-server, Ollama, vLLM or any other server with an OpenAI-compatible API."
        entries: dict[str, QWidget] = {
            "Address": self.address,
            "API key": self.key,
            "Model": holder(row(self.model, self.refresh, grow=self.model)),
            "": self.remark,
        }
        super().__init__(parent, "Connect to a server", intro, entries, "Connect")
        self.remark.setMinimumHeight(4 * self.remark.fontMetrics().lineSpacing())
        self.remark.setAlignment(Qt.AlignmentFlag.AlignTop)

        self.search = Jobs(session.notices)
        timer = QTimer(self, interval=_POLL_MS)
        timer.timeout.connect(self.search.poll)
        timer.start()
        self.finished.connect(self._stop_asking)
        self.address.textChanged.connect(self._forget)
        self.key.textChanged.connect(self._stop_asking)
        self._forget()
        chosen = session.setup.chosen
        if chosen.server:
            if chosen.target:
                self.model.addItem(harmless(chosen.target), chosen.target)
                self.model.setCurrentIndex(1)
            self._ask()

    def accept(self) -> None:
        """Connects once the server has answered, and it is clear which model is to run."""
        if self._offer is None or not self._offer.reached:
            self._ask()
            self._connecting = True
        elif self.model.currentIndex() < 0:
            self.model.setFocus()
        else:
            self._session.connection.open(self.address.text(), self.key.text(), self.model.currentData())
            super().accept()

    def _stop_asking(self) -> None:
        self._connecting = False
        self._asking = None
        self.search.stop()
        self.remark.clear()

    def _forget(self) -> None:
        self._stop_asking()
        self._offer = None
        self._list(_LOADED_ONE)

    def _ask(self) -> None:
        self._stop_asking()
        self.remark.setText("Asking the server…")
        self._asking = work = partial(find_offer, self.address.text(), self.key.text())
        self.search.start(Job(work, lambda offers: self._show(offers[-1]) if self._asking is work else None))

    def _list(self, choices: dict[str, str]) -> None:
        self.model.clear()
        for name, text in choices.items():
            self.model.addItem(harmless(text), name)
        self.model.setCurrentIndex(self.model.findData(""))

    def _show(self, offer: ServerOffer) -> None:
        self._offer = offer
        self.remark.setText(harmless(offer.remark))
        if offer.reached:
            chosen = self.model.currentData() or ""
            self._list((_LOADED_ONE if offer.has_default else {}) | offer.models)
            self.model.setCurrentIndex(self.model.findData(chosen))
            if self._connecting:
                self.accept()
        self._connecting = False
