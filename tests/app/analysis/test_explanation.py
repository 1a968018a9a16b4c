from msgspec.structs import replace

from draftscope.app.analysis.explanation import explain
from draftscope.app.analysis.narration import narrate
from draftscope.app.trace import events as e
from draftscope.app.trace.cursor import Frame, last_frame
from draftscope.app.trace.rounds import TokenRef
from draftscope.app.trace.trace import Trace
from tests.traces import add_round, opening


def test_a_sampled_rejection_is_explained_with_its_numbers(recording):
    trace = recording("sampling")
    round_ = trace.rounds[trace.rejections[0]]
    found = explain(last_frame(trace), TokenRef(trace.rejections[0], "guess", round_.rejected[0]))
    assert f"The draw {round_.judged.verdicts[-1].draw:.3f} is not below p/q" in found.exact
    assert "p/q" not in found.rule
    assert round_.emitted[-1] in found.residual.tokens


def test_a_sampled_tree_quotes_the_tables_figure_and_lists_the_correction():
    trace, caches = opening(), e.CacheLengths(2, 2)
    output = e.Output([0, 2, 3, 4, 1, 7, 8], [0.66, 0.1, 0.1, 0.1, 0.021, 0.015, 0.004], 1.0)
    choice = e.Choice(8, 0.004, 0.99, e.Odds([2, 3, 4, 7, 8], [0.313, 0.313, 0.313, 0.047, 0.013]))
    trace.append(e.Drafted("model", [e.Guess(0, -1), e.Guess(1, -1)], 0.1, caches))
    trace.append(e.Verified([output] * 3, 0.1, caches))
    trace.append(e.Judged([e.Verdict(0, False, 0.66, 0.9), e.Verdict(1, False, 0.062, 0.5)], choice, 0.1))
    found = explain(last_frame(trace), TokenRef(0, "guess", 1))
    rows = {row.token: row for row in found.candidates}
    assert "2.1%, or 6.2% with the rejected guess ruled out" in found.rule
    assert (rows[1].p, rows[1].residual, rows[8].residual) == (0.021, 0, 0.013)


def test_a_rejection_says_what_differs():
    trace = opening()
    trace.append(e.Pieces({20: "cat"}))
    add_round(trace, [20], 0, 1)
    assert "“cat” (with a space before it), not “cat” (with no space)" in narrate(Frame(trace, 4))


def test_what_a_server_does_not_tell_is_not_narrated():
    header, *rest = opening().events
    trace = Trace.of([replace(header, lacks=("times", "prompt", "guess text")), *rest])
    add_round(trace, [e.UNKNOWN_TOKEN], 0, 1)
    told = " ".join(narrate(Frame(trace, step)) for step in range(trace.steps))
    assert "wanted “cat”, not the guess" in told
    assert not any(figure in told for figure in (" ms", "‹›", "2 tokens"))
