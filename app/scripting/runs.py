"""A finished run, as a script or a notebook holds it."""

import difflib
import os
from pathlib import Path
from typing import Any

from draftscope.app.analysis.arrivals import rounds_in_words, shows_rounds
from draftscope.app.analysis.fidelity import warning_of
from draftscope.app.analysis.labels import counted, percent
from draftscope.app.analysis.summary import summarize
from draftscope.app.errors import BadInputError
from draftscope.app.exports.table import token_records
from draftscope.app.exports.titles import models_of
from draftscope.app.library.recordings import TITLES, recording_path
from draftscope.app.scripting.run_cell import run_cell
from draftscope.app.storage.files import refuse_to_replace
from draftscope.app.trace.figures import run_figures
from draftscope.app.trace.file import is_trace_file, load_trace, save_trace
from draftscope.app.trace.ids import told_id
from draftscope.app.trace.trace import Trace

PathLike = str | os.PathLike[str]


def as_path(value: object, name: str) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise BadInputError(f"`{name}` must be a file's path, not {type(value).__name__}.")
    return Path(value).expanduser()


class Run:
    """One run. `run`, `load`, `trace_generate` and `Recorder.finish` give one, and a notebook's cell shows it."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace

    @property
    def text(self) -> str:
        """The output, without the prompt."""
        return self._trace.text

    @property
    def tokens(self) -> list[int | None]:
        """The output's token ids. None stands for one that a server didn't tell."""
        return [told_id(token) for token in self._trace.tokens]

    @property
    def stats(self) -> dict[str, Any]:
        """What `draftscope stats --json` prints."""
        stats = summarize(self._trace)
        return stats | {"prompt_ids": stats["prompt_ids"] and list(stats["prompt_ids"])}  # not the trace's own list

    def rows(self) -> list[dict[str, Any]]:
        """A row for each token that was guessed or written, with the columns of the CSV export."""
        return [row | {"text": _whole_letters(str(row["text"]))} for row in token_records(self._trace)]

    def save(self, path: PathLike) -> None:
        """Writes the trace, which the window opens. It replaces an older trace, but no other kind of file."""
        target = as_path(path, "path")
        refuse_to_replace(target, unless=is_trace_file, what="a Draftscope trace")
        save_trace(self._trace, target)

    def __repr__(self) -> str:
        trace = self._trace
        figures = run_figures(trace)
        parts = [] if figures.tokens is None else [counted(figures.tokens, "token")]
        if shows_rounds(trace):
            parts.append(rounds_in_words(trace))
        if figures.drafted:
            parts.append(f"{percent(figures.acceptance_rate)} of guesses accepted")
        warning = warning_of(trace.header)
        return f"<Run of {models_of(trace)}{': ' if parts else ''}{', '.join(parts)}{'. ' if warning else ''}{warning}>"

    def _repr_html_(self) -> str:
        return run_cell(self._trace)


def trace_of(run: Run) -> Trace:
    return run._trace


def _whole_letters(text: str) -> str:
    """A token may hold part of a character. pandas refuses the surrogates that stand for such bytes."""
    return text.encode(errors="surrogateescape").decode(errors="replace")


def load(path: PathLike) -> Run:
    """Opens a saved trace, or a bundled recording by its name, such as "sky". It needs no model."""
    file = as_path(path, "path")
    if isinstance(path, str) and not os.path.isfile(file):  # noqa: PTH113 (Path raises for a name that is too long)
        if path in TITLES:
            file = recording_path(path)
        elif not file.suffix and file.name == path:
            hint = "".join(f" Did you mean {name!r}?" for name in difflib.get_close_matches(path, TITLES, 1))
            raise BadInputError(f"{path!r} is neither a trace file nor a bundled recording.{hint}")
    return Run(load_trace(file))
