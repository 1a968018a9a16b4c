import pytest
from msgspec.structs import replace

from draftscope.app.analysis.summary import sameness, summarize
from draftscope.app.trace import events
from draftscope.app.trace.migration import migrated_header
from draftscope.app.trace.trace import Trace
from tests.traces import opening


@pytest.mark.parametrize(
    ("dtype", "margin", "verdict"),
    [("bfloat16", 0.125, "near-tie"), ("bfloat16", 2.0, "fault"), ("float32", 0.125, "fault")],
)
def test_a_difference_from_plain_is_a_near_tie_only_within_rounding(dtype, margin, verdict):
    header, pieces, prefill = opening().events
    output = events.Output([1, 0], [0.5, 0.4], 1.0, margin)
    trace = Trace.of(
        [replace(header, target=events.ModelInfo("m", dtype=dtype)), pieces, replace(prefill, output=output)]
    )
    trace.append(events.Baseline([0], 0.1, []))
    assert verdict in sameness(trace)
    assert "by rule of thumb" in sameness(trace)
    assert summarize(trace)["baseline"]["same_output"] is False


@pytest.mark.parametrize(("limit", "near_tie"), [(0.3, True), (0.1, False)])
def test_a_measured_rounding_margin_is_the_limit_and_both_tokens_are_named(limit, near_tie):
    header, pieces, prefill = opening().events
    header = replace(header, target=events.ModelInfo("m", rounding_margin=limit))
    prefill = replace(prefill, output=events.Output([1, 0], [0.5, 0.4], 1.0, 0.22))
    trace = Trace.of([header, pieces, prefill, events.Baseline([0], 0.1, [])])
    found = summarize(trace)["baseline"]["divergence"]
    assert (found["near_tie"], found["token"], found["plain_token"]) == (near_tie, " cat", "a")
    assert "“cat” where plain has “a”" in sameness(trace)
    assert "rule of thumb" not in sameness(trace)


@pytest.mark.parametrize(
    ("kernel", "dtype"),
    [("cuda bfloat16 graphs", "bfloat16"), ("mps float16", "float16"), ("fbgemm float16", "float32"), ("", "float32")],
)
def test_an_older_trace_s_dtype_comes_from_its_kernel(kernel, dtype):
    stored = replace(opening().header, version=2, target=events.ModelInfo("m", kernel))
    assert migrated_header(stored).target.dtype == dtype
