"""Where does the drafter do well? Acceptance by kind of text, and by turn of a chat.

A guess counts for the kind of the token that was written at its position. Guesses that lay beyond a round's last
token count for that token, which is what ended the round. So the kinds add up to the run's own totals.
"""

import codecs
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Literal, NamedTuple, get_args
from weakref import WeakKeyDictionary

from draftscope.app.analysis.labels import percent
from draftscope.app.analysis.scene import Scene
from draftscope.app.analysis.view_info import Facts
from draftscope.app.templates.reasoning import THOUGHT, open_thought
from draftscope.app.trace.metrics import Totals, first_difference, ratio
from draftscope.app.trace.rounds import Fate
from draftscope.app.trace.trace import Trace

Kind = Literal["thinking", "prose", "code", "copied"]
KINDS: tuple[Kind, ...] = get_args(Kind)
COPIED_WORDS = 6  # so many words or marks in a row that the context has too
NOUNS: dict[Kind, str] = {"thinking": "thinking", "prose": "prose", "code": "code", "copied": "copied text"}
TOOL_CALL = "tool call"  # a kind of whole replies only

_FEW_GUESSES = 10
_FENCED = re.compile(r"^[ \t]*(`{3,}|~{3,})[^`\n]*$.*?(?:^[ \t]*\1|\Z)", re.S | re.M)
_CODE_LINE = re.compile(
    r"""^(?: (?:\ {4}|\t)[ \t]*+(?![-*+•]\ |\d+[.)]\ )\S.*      # indented, and no item of a list
           | (?:def|class)\ \w+[(:].* | import\ [\w.]+ | from\ [\w.]+\ import\ .* | \#include\b.*
           | .*(?:[{}]|[)\]}];)[ \t]*
        )$\n?""",
    re.M | re.X,
)
_WORD = re.compile(r"[\u3040-\u9fff]|\w+|\S")  # Chinese and Japanese have no spaces between words


class KindTotals(NamedTuple):
    tokens: int = 0
    drafted: int = 0
    accepted: int = 0
    misses: int = 0

    def plus(self, other: "KindTotals") -> "KindTotals":
        return KindTotals(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))

    @property
    def acceptance_rate(self) -> float | None:
        return ratio(self.accepted, self.drafted)

    @property
    def hit_rate(self) -> float | None:
        return ratio(self.accepted, self.accepted + self.misses)


def _runs_of_words(words: list[str]) -> Iterator[tuple[str, ...]]:
    return zip(*(words[start:] for start in range(COPIED_WORDS)), strict=False)


@lru_cache(maxsize=1)
def _runs_in(context: str) -> frozenset[tuple[str, ...]]:
    return frozenset(_runs_of_words(_WORD.findall(context)))


def _context(trace: Trace) -> str:
    header = trace.header
    if "prompt" in header.lacks:
        return "\n".join(header.settings.conversation.texts)
    return trace.spelled(header.prompt_ids)


def _lead_in(context: str, raw: bool) -> str:
    """What the output goes on from: a raw prompt, or a thought that the chat template opened."""
    return context if raw else open_thought(context)


def _letter_kinds(lead_in: str, output: str, context: str) -> list[Kind]:
    """The kind of each letter of both, and of their end. Copying goes before thinking, and thinking before code."""
    text = lead_in + output
    letters: list[Kind] = ["prose"] * (len(text) + 1)

    def mark(kind: Kind, start: int, end: int) -> None:
        letters[start:end] = [kind] * (end - start)

    patterns: tuple[tuple[Kind, re.Pattern[str]], ...] = ("code", _CODE_LINE), ("code", _FENCED), ("thinking", THOUGHT)
    for kind, pattern in patterns:
        for match in pattern.finditer(text):
            mark(kind, *match.span())
    words = list(_WORD.finditer(text, len(lead_in)))
    known = _runs_in(context)
    for first, run in enumerate(_runs_of_words([word.group() for word in words])):
        if run in known:
            mark("copied", words[first].start(), words[first + COPIED_WORDS - 1].end())
    return letters


def classify(pieces: Sequence[bytes], context: str = "", raw: bool = False) -> list[Kind]:
    """The kind of each token."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    lead_in = _lead_in(context, raw)
    parts = [decoder.decode(piece) for piece in pieces]
    letters = _letter_kinds(lead_in, "".join(parts), context)
    # A token goes by its first letter that isn't blank, since its leading space lies before any span.
    starts = pairwise(accumulate(map(len, parts), initial=len(lead_in)))
    return [
        letters[end - len(part.lstrip()) if part.strip() else start]
        for part, (start, end) in zip(parts, starts, strict=True)
    ]


def main_kind(trace: Trace) -> str:
    """The kind of a whole reply: a tool call if it makes one, or else the kind of most of its letters."""
    reply = trace.end.reply if trace.end else None
    if reply and reply.tool_calls:
        return TOOL_CALL
    context = _context(trace)
    lead_in = _lead_in(context, trace.header.settings.raw)
    output = reply.content if reply else trace.text
    counts = Counter(_letter_kinds(lead_in, output, context)[len(lead_in) :])
    counts["thinking"] += len(reply.reasoning) if reply else 0  # a server sends it without its marks
    return counts.most_common(1)[0][0]


class KindBreakdown(NamedTuple):
    kinds: list[Kind]  # of each token of the output
    tallies: list[dict[Kind, KindTotals]]  # after 0, 1, 2... whole rounds


def _split(trace: Trace, earlier: KindBreakdown | None) -> KindBreakdown:
    """A run's tallies by kind of text.

    Of a growing run, the rounds whose tokens have kept their kinds aren't counted again.
    """
    kinds = classify([trace.pieces[token] for token in trace.tokens], _context(trace), trace.header.settings.raw)
    tallies = [{kind: KindTotals(kinds[: trace.tokens_after(0)].count(kind)) for kind in KINDS}]
    if earlier and earlier.kinds:
        changed = first_difference(kinds, earlier.kinds)
        same = len(earlier.kinds) if changed is None else changed
        tallies = earlier.tallies[: bisect_right(range(len(trace.totals)), same, key=trace.tokens_after)] or tallies
    for index in range(len(tallies) - 1, trace.whole_rounds):
        round_ = trace.rounds[index]
        before = trace.totals[index]
        after = trace.totals[index + 1]
        tally = dict(tallies[-1])
        depths = round_.depths
        accepted = after.accepted - before.accepted
        written = kinds[trace.tokens_after(index) : trace.tokens_after(index + 1)]
        missed = round_.output_fate(round_.final_row) is Fate.CORRECTION
        for depth, kind in enumerate(written, 1):
            last = depth == len(written)
            drafted = sum(each >= depth for each in depths) if last else depths.count(depth)
            tally[kind] = tally[kind].plus(KindTotals(1, drafted, depth <= accepted, last and missed))
        tallies.append(tally)
    return KindBreakdown(kinds, tallies)


_splits: WeakKeyDictionary[Trace, KindBreakdown] = WeakKeyDictionary()


def split_of(trace: Trace) -> KindBreakdown:
    if trace not in _splits or len(_splits[trace].kinds) != len(trace.tokens):
        _splits[trace] = _split(trace, _splits.get(trace))
    return _splits[trace]


def _summed(tallies: Iterable[dict[Kind, KindTotals]]) -> dict[Kind, KindTotals]:
    sums = dict.fromkeys(KINDS, KindTotals())
    for tally in tallies:
        sums = {kind: sums[kind].plus(tally[kind]) for kind in KINDS}
    return sums


def acceptance_by_kind(traces: Iterable[Trace]) -> dict[Kind, KindTotals]:
    return _summed(split_of(trace).tallies[-1] for trace in traces)


def _whole(totals: Totals, started: bool) -> KindTotals:
    return KindTotals(totals.emitted + started, totals.drafted, totals.accepted, totals.misses)


def _turn(trace: Trace, place: int) -> int:
    return trace.header.chat.turn if trace.header.chat else place


def acceptance_by_turn(traces: Iterable[Trace]) -> dict[int, KindTotals]:
    """Each turn's tally, from a chat's runs, oldest first. A turn that was run again counts as its last run."""
    turns = {_turn(trace, at): _whole(trace.totals[-1], bool(trace.first_choice)) for at, trace in enumerate(traces, 1)}
    return dict(sorted(turns.items()))


def kinds_on_show(scene: Scene) -> dict[Kind, KindTotals]:
    """Each kind's tally in the whole chat, up to the cursor."""
    frame = scene.frame
    so_far = [split_of(frame.trace).tallies[frame.judged_rounds]] if frame.judged_token_count else []
    return _summed([acceptance_by_kind(scene.earlier_turns), *so_far])


def turns_on_show(scene: Scene) -> dict[int, KindTotals]:
    frame = scene.frame
    turns = acceptance_by_turn(scene.earlier_turns)
    started = frame.step > 0 and frame.trace.first_choice is not None
    return turns | {_turn(frame.trace, max(turns, default=0) + 1): _whole(frame.judged_totals, started)}


def text_kinds_caption(scene: Scene) -> str:
    note = " Text copied from the earlier messages can't be told here." if scene.frame.trace.header.withheld else ""
    return _comparison(scene) + note


def _comparison(scene: Scene) -> str:
    tallies = kinds_on_show(scene)
    rates = {kind: tally.accepted / tally.drafted for kind, tally in tallies.items() if tally.drafted >= _FEW_GUESSES}
    if not rates:
        guessed = any(tally.drafted for tally in tallies.values())
        return "There are too few guesses so far to compare kinds of text." if guessed else "Nothing was guessed yet."
    best = max(rates, key=rates.__getitem__)
    worst = min(rates, key=rates.__getitem__)
    if len(rates) == 1:
        return f"In {NOUNS[best]}, {percent(rates[best])} of guesses are accepted. Other kinds have too few to tell."
    if percent(rates[best]) == percent(rates[worst]):
        return (
            f"The drafter does equally well in each kind of text: {percent(rates[best])} of its guesses are accepted."
        )
    return (
        f"The drafter does best in {NOUNS[best]}, where {percent(rates[best])} of its guesses are accepted, "
        f"and worst in {NOUNS[worst]}, with {percent(rates[worst])}."
    )


def text_kinds_facts(scene: Scene) -> dict[str, str]:
    """What the picture shows, for lessons to quote."""
    facts = {}
    for kind, tally in kinds_on_show(scene).items():
        if tally.drafted:
            facts[f"{kind}_acceptance"] = percent(tally.acceptance_rate)
            facts |= {f"{kind}_{name}": f"{getattr(tally, name):,}" for name in ("tokens", "drafted", "accepted")}
    return facts


FACTS = Facts(
    {
        f"{kind}_{name}": f"{words} in {NOUNS[kind]}"
        for kind in KINDS
        for name, words in {
            "acceptance": "the share of guesses accepted",
            "tokens": "tokens",
            "drafted": "guesses",
            "accepted": "accepted guesses",
        }.items()
    },
    text_kinds_facts,
)
