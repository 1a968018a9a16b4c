from app.analysis.explanation import explain
from app.trace.cursor import last_frame
from app.trace.rounds import TokenRef


def test_a_sampled_rejection_is_explained_with_its_numbers(recording):
    trace = recording("sampling")
    round_ = trace.rounds[trace.rejections[0]]
    found = explain(last_frame(trace), TokenRef(trace.rejections[0], "guess", round_.rejected[0]))
    assert f"The draw {round_.judged.verdicts[-1].draw:.3f} is not below p/q" in found.rule
    assert round_.emitted[-1] in found.residual.tokens
