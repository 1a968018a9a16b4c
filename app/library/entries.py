"""What the library knows of each thing that it keeps, without opening it."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from draftscope.app.analysis.arrivals import length_in_words
from draftscope.app.analysis.kernel_names import on_kernels, run_kernel
from draftscope.app.analysis.labelled import MAX_LABEL, LabelledReply, labelled_reply
from draftscope.app.analysis.labels import counted, number, one_line, percent, short_name, shortened
from draftscope.app.analysis.rule_words import drafting_details
from draftscope.app.drafters.registry import kind_named
from draftscope.app.library.reply_speeds import ReplySpeed, speed_in_header, speed_of
from draftscope.app.results import BenchRow, Result
from draftscope.app.trace.cursor import last_frame
from draftscope.app.trace.events import Header
from draftscope.app.trace.figures import run_figures
from draftscope.app.trace.trace import Trace

ENTRY_VERSION = 4  # older entries are described again, and keep their marks

_NAME_CHARACTERS = 60
_PROMPT_CHARACTERS = 2000

Kind = Literal["run", "result", "benchmark"]


class Benchmark(Struct, frozen=True):
    target: str
    drafter: str
    machine: str
    rows: list[BenchRow]
    runs: list[str]  # the id of each row's run
    kernel: str = ""  # the target's


class Entry(Struct, frozen=True, kw_only=True):
    """The library's record of one thing that it keeps."""

    id: str = ""
    kind: Kind = "run"
    name: str = ""
    prompt: str = ""
    models: str = ""
    created: str = ""  # ISO 8601
    results: str = ""
    chat: str = ""
    turn: int = 0
    replayed: str = ""  # the `run_id` of the run whose text it holds
    label: str = ""
    reply: LabelledReply | None = None  # if it has a label
    speed: ReplySpeed | None = None  # if a server wrote it
    has_speed_up: bool = False  # of its own, in `results`
    pinned: bool = False
    renamed: bool = False
    size: int = -1  # of the file when it was described, since a run may have grown
    modified: float = 0.0  # orders what was created within one second
    version: int = 0

    @property
    def is_described(self) -> bool:
        return self.version == ENTRY_VERSION

    @property
    def is_marked(self) -> bool:
        return self.pinned or self.renamed

    @property
    def searched_text(self) -> str:
        return " ".join((self.name, self.prompt, self.models, self.results, self.created)).casefold()


def in_order(entries: Iterable[Entry]) -> list[Entry]:
    """Pinned ones first, and then the newest. A chat's turns stand together and in order, where its latest would."""
    groups: dict[tuple[bool, str | int], list[Entry]] = {}
    newest_first = sorted(entries, key=lambda entry: (entry.pinned, entry.created, entry.modified), reverse=True)
    for place, entry in enumerate(newest_first):
        groups.setdefault((entry.pinned, entry.chat or place), []).insert(0, entry)
    return [entry for turns in groups.values() for entry in sorted(turns, key=lambda entry: entry.turn)]


def _shortened(text: str) -> str:
    return shortened(" ".join(text[: 4 * _NAME_CHARACTERS].split()), _NAME_CHARACTERS)


def run_name(header: Header) -> str:
    turn = f"Turn {header.chat.turn}: " if header.chat and header.chat.turn > 1 else ""
    settings = header.settings
    asked = _shortened(settings.prompt or settings.raw_prompt)  # a client may send no question
    return header.title or f"{'Replay: ' if header.replayed else ''}{turn}{asked}"


def run_models(header: Header) -> str:
    settings = header.settings
    target = short_name(header.target.name)
    if not settings.speculates:
        return f"{on_kernels(target, run_kernel(header))}, plain"
    if settings.server:
        label = f"“{one_line(header.label[:MAX_LABEL])}”: " if header.label else ""
        return f"{label}{target}, on your server"
    kind = kind_named(settings.drafter)
    drafter = short_name(header.drafter.name) if kind.reads == "tokens" else kind.noun
    details = [counted(settings.k, "guess", "guesses") if isinstance(settings.k, int) else "automatic guesses"]
    details += drafting_details(header)
    details += ["tree"] if settings.branches > 1 else []
    details += [] if settings.greedy else ["sampled"]
    details += [f"from round {header.parent.rounds + 1}"] if header.parent else []
    details += ["our guesses, not the server's"] if header.replayed and header.replayed.on_server else []
    return ", ".join([on_kernels(f"{target} + {drafter}", run_kernel(header)), *details])


def describe_header(header: Header) -> Entry:
    """All but a run's results."""
    return Entry(
        name=run_name(header),
        prompt=header.settings.prompt[:_PROMPT_CHARACTERS],
        models=run_models(header),
        created=header.created,
        chat=header.chat.id if header.chat else "",
        turn=header.chat.turn if header.chat else 0,
        replayed=header.replayed.run_id if header.replayed else "",
        label=header.label[:MAX_LABEL],
        speed=speed_in_header(header),
    )


def describe_run(trace: Trace) -> Entry:
    speed_up = last_frame(trace).speed_up
    figures = run_figures(trace)
    results = [] if speed_up is None else [number(speed_up, 2, "×")]
    if trace.header.settings.server and figures.tokens_per_s:
        results.append(f"{number(figures.tokens_per_s)} tokens/s")
    if trace.rounds_inferred:
        results.append(f"inferred {number(figures.tokens_per_round)} tokens a round")
    if figures.drafted:
        results.append(f"{percent(figures.acceptance_rate)} accepted")
    results.append(length_in_words(trace))
    if not trace.finished:
        results.append("unfinished")
    return replace(
        describe_header(trace.header),
        results=", ".join(results),
        reply=labelled_reply(trace),
        speed=speed_of(trace),
        has_speed_up=speed_up is not None,
    )


def describe_result(result: Result) -> Entry:
    name = result.question + ("" if result.complete else " (incomplete)")
    models = on_kernels(short_name(result.target), result.kernel)
    return Entry(kind="result", name=f"Lab: {name}", models=models, results=result.conclusion)


def describe_benchmark(benchmark: Benchmark) -> Entry:
    rows = benchmark.rows
    mean = sum(row.speed_up for row in rows) / max(1, len(rows))
    return Entry(
        kind="benchmark",
        name=f"Benchmark of {counted(len(rows), 'prompt')}",
        prompt=" ".join(row.prompt for row in rows)[:_PROMPT_CHARACTERS],
        models=on_kernels(f"{short_name(benchmark.target)} + {short_name(benchmark.drafter)}", benchmark.kernel),
        results=f"{number(mean, 2, '×')} on average",
    )
