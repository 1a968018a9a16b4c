"""Replays of one text side by side, with the run that wrote it."""

from collections.abc import Sequence

from draftscope.app.analysis.labels import counted, number, percent, short_name
from draftscope.app.analysis.rule_words import drafting_details
from draftscope.app.drafters.registry import kind_named
from draftscope.app.results import MOST_RANKED, RankedDrafter, Result
from draftscope.app.trace.events import Header
from draftscope.app.trace.figures import run_figures
from draftscope.app.trace.trace import Trace

EXPERIMENT = "replay"
COLUMNS = ("Drafter", "Tokens a round", "Accepted", "Passes saved")

_UNTIMED = "Nothing is timed here: a model's guesses cost far more than a lookup's."


def _name(header: Header) -> str:
    kind = kind_named(header.settings.drafter)
    return short_name(header.drafter.name).removesuffix(".gguf") if kind.weights == "model" else kind.label


def _remark(header: Header) -> str:
    settings = header.settings
    if not settings.speculates:
        return "no guesses"
    details = [counted(settings.k, "guess", "guesses") if isinstance(settings.k, int) else "automatic guesses"]
    details += ["tree"] if settings.branches > 1 else []
    details += ["may have seen this reply before"] if kind_named(settings.drafter).remembers else []
    size = [f"{header.drafter.memory_bytes / 1e6:,.0f} MB"] if header.drafter.memory_bytes else []
    return ", ".join([*details, *drafting_details(header), *size])


def row_of(trace: Trace) -> RankedDrafter | None:
    """None if a server doesn't tell how its guesses fared."""
    guessing = run_figures(trace).guessing
    if guessing is None:
        return None
    header = trace.header
    if header.replayed:
        name, remark = _name(header), _remark(header)
    elif header.settings.server:
        name, remark = "The server", "from arrival times" if trace.rounds_inferred else "as it told"
    else:
        name, remark = "The original run", f"{_name(header)}, {_remark(header)}"
    return RankedDrafter(
        name=name,
        remark=remark,
        is_original=header.replayed is None,
        drafted=guessing.drafted,
        accepted=guessing.accepted,
        rounds=guessing.rounds or None,
        emitted=guessing.emitted,
    )


def cells_of(row: RankedDrafter) -> list[tuple[str, str]]:
    """For each column, a figure and what it is made of."""
    saved = row.passes_saved
    if row.drafted is None:
        accepted = ("–", f"{row.accepted:,} accepted")
    else:
        accepted = (percent(row.acceptance_rate), f"{row.accepted:,} of {row.drafted:,}")
    return [
        (row.name, row.remark),
        (number(row.tokens_per_round, 2), ""),
        accepted,
        ("–", "")
        if saved is None or not row.emitted
        else (percent(saved / row.emitted), f"{saved:,} of {row.emitted:,}"),
    ]


def guessing_in_words(trace: Trace) -> str:
    """How a run's guesses fared, to set a replay beside its original."""
    row = row_of(trace)
    if row is None:
        return "its guesses aren't told"
    if row.drafted == 0:
        return "no guesses"
    of_drafted = "" if row.drafted is None else f" of {row.drafted:,}"
    parts = [f"{row.accepted:,}{of_drafted} accepted"]
    parts += [f"{number(row.tokens_per_round, 2)} tokens a round"] if row.rounds else []
    return "; ".join(parts) + (", inferred from arrival times" if trace.rounds_inferred else "")


def _conclusion(rows: Sequence[RankedDrafter], on_server: bool) -> str:
    replays = [row for row in rows if not row.is_original]
    best = replays[0]
    lead = "gains the most" if sum(row.rounds == best.rounds for row in replays) == 1 else "shares the lead"
    sentence = f"{best.name} {f'{lead}, with' if len(replays) > 1 else 'gains'} {number(best.tokens_per_round, 2)}"
    sentence += " tokens a round"
    if original := next((row for row in rows if row.is_original and row.rounds), None):
        sentence += f". {original.name} had {number(original.tokens_per_round, 2)}"
    ours = "The replays' guesses are ours, and not the server's. " if on_server else ""
    return f"{sentence}. {ours}{_UNTIMED}"


def ranking_of(original: Trace, replays: Sequence[Trace], complete: bool = True) -> Result:
    """Of replays that were set alike, the last counts. There has to be at least one."""
    header = replays[0].header
    assert header.replayed
    latest = {(each.header.drafter.name, _remark(each.header)): row_of(each) for each in replays}
    rows = sorted(filter(None, latest.values()), key=lambda row: -(row.tokens_per_round or 0))[: MOST_RANKED - 1]
    if original.header.replayed is None and (own := row_of(original)):
        rows = sorted([own, *rows], key=lambda row: -(row.tokens_per_round or 0))
    return Result(
        experiment=EXPERIMENT,
        question=f"Which drafter guesses this reply's {counted(len(replays[0].tokens), 'token')} best?",
        target=header.target.name,
        x_label="",
        y_label="",
        series=[],
        conclusion=_conclusion(rows, header.replayed.on_server),
        complete=complete,
        ranking=rows,
    )
