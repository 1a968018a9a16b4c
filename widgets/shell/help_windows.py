"""The glossary and the list of keys. Each is a list under headings, with a search field."""

import html
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QDialog, QLineEdit, QTextBrowser, QWidget

from draftscope.app.lessons.glossary import GLOSSARY
from draftscope.widgets.controls.actions import Action, Entry, Submenu
from draftscope.widgets.controls.answer_keys import ANSWERS
from draftscope.widgets.controls.basic import button, column, row


class Item(NamedTuple):
    heading: str
    name: str
    meaning: str
    also: str = ""  # further words that find it


def glossary_items() -> list[Item]:
    return [Item(term.topic, term.name, term.definition, " ".join(term.also)) for term in GLOSSARY]


def _keys_in(menu: str, entries: Sequence[Entry], within: str = "") -> Iterator[Item]:
    for entry in entries:
        if isinstance(entry, Action) and entry.keys:
            keys = (QKeySequence(key).toString(QKeySequence.SequenceFormat.NativeText) for key in entry.keys)
            yield Item(menu, " or ".join(keys), within + entry.label.rstrip("…"))
        elif isinstance(entry, Action) and entry.id in ANSWERS:
            yield Item(menu, ANSWERS[entry.id], f"{within}{entry.label}, in a lesson")
        elif isinstance(entry, Submenu) and not callable(entry.entries):
            yield from _keys_in(menu, entry.entries, f"{entry.label}: ")


def key_items(table: Mapping[str, Sequence[Entry]]) -> list[Item]:
    return [item for menu, entries in table.items() for item in _keys_in(menu.replace("&", ""), entries)]


class ListWindow(QDialog):
    def __init__(self, parent: QWidget, title: str, items: Sequence[Item]) -> None:
        super().__init__(parent)
        self._items = items
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.search = QLineEdit(placeholderText="Search", clearButtonEnabled=True)
        self.search.setAccessibleName("Search")
        self.page = QTextBrowser()
        self.page.setAccessibleName(title)
        close = button("Close", self.close)
        close.setAutoDefault(False)
        self.setLayout(column(row(self.search, close, grow=self.search), self.page, margin=12))
        self.resize(parent.width() * 3 // 5, parent.height() * 5 // 6)
        self.search.textChanged.connect(self._show)
        self._show("")

    def _show(self, query: str) -> None:
        words = query.casefold().split()

        def holds(text: str) -> bool:
            return all(word in text.casefold() for word in words)

        found = [item for item in self._items if holds(" ".join(item[1:]))]
        if words:  # what is called so comes before what only mentions it
            found.sort(key=lambda item: not holds(f"{item.name} {item.also}"))
        rows = []
        for heading, items in groupby(found, lambda item: "" if words else item.heading):
            rows += [f'<tr><td colspan="2"><h3>{html.escape(heading)}</h3></td></tr>'] if heading else []
            rows += [
                f'<tr><td width="26%"><b>{html.escape(item.name)}</b></td><td>{html.escape(item.meaning)}</td></tr>'
                for item in items
            ]
        self.page.setHtml(f'<table width="100%" cellpadding="5">{"".join(rows)}</table>' if rows else "Nothing found.")
