"""The pictures of each kind of reply that a server gives."""

import re

import pytest

from draftscope.app.analysis.break_even import (
    GUESS_COST,
    GUESSES,
    break_even_caption,
    break_even_facts,
    measured_values,
)
from draftscope.app.analysis.scene import Scene
from draftscope.app.session.layout import Layout
from draftscope.app.trace.cursor import Frame, last_frame, step_of
from draftscope.app.trace.rounds import Phase
from draftscope.widgets.drawing.charts import ThroughputChart
from draftscope.widgets.views.registry import VIEWS
from tests.app.servers.fake import event
from tests.server_traces import KINDS, traced
from tests.timed_traces import chain, retimed
from tests.widgets.views.reading import read

pytestmark = pytest.mark.usefixtures("qapp")

WITHOUT_COSTS = KINDS | {"our own, with no plain run": lambda: retimed(chain(4, 1), plain_s=None)}


def speed_ups(texts):
    return [text for text in texts if re.fullmatch(r"×\d+\.\d\d", text) or "breaks even" in text]


@pytest.mark.parametrize("kind", WITHOUT_COSTS)
def test_break_even_gives_no_speed_up_from_an_example_cost(kind):
    frame = last_frame(WITHOUT_COSTS[kind]())
    assert speed_ups(read("break-even", frame).texts) == []
    assert not re.search("fastest|slower than plain", break_even_caption(Scene(frame)))
    from_cost = {GUESS_COST, "even_round_cost", "even_speed_up", "even_break_even", "even_best_guesses"}
    assert not from_cost & set(break_even_facts(Scene(frame)))


def test_break_even_says_what_a_guess_may_cost_and_works_with_a_cost_that_is_set():
    frame = last_frame(retimed(chain(1, 0, guesses=1), plain_s=None))
    assert "less than 50% of a plain pass" in break_even_caption(Scene(frame))
    assert {"×1.20", "at your cost"} <= set(read("break-even", frame, values={GUESS_COST: 25}).texts)
    assert break_even_facts(Scene(frame, values={GUESS_COST: 25}))["even_speed_up"] == "1.20"


def test_break_even_before_the_first_round_is_called_an_example(three_rounds):
    frame = Frame(three_rounds, 0)
    assert "an example" in read("break-even", frame).texts
    assert break_even_facts(Scene(frame))["even_speed_up"] == "1.54 (an example)"


def test_merged_rounds_do_not_lengthen_the_guesses():
    chunks = [
        {"content": "a", "timings": {"predicted_n": n, "predicted_ms": n, "draft_n": drafted, "draft_n_accepted": hits}}
        for n, drafted, hits in [(1, 0, 0), (2, 2, 0), (8, 14, 0)]
    ]
    assert measured_values(last_frame(traced(map(event, chunks))))[GUESSES] == 2


@pytest.mark.parametrize("kind", KINDS)
def test_every_view_draws_it_or_says_what_it_lacks(kind):
    trace = KINDS[kind]()
    usable = [name for name, view in VIEWS.items() if not view.lacking(trace)]
    for frame in (Frame(trace, 1), Frame(trace, min(8, trace.steps - 1)), last_frame(trace)):
        assert {name: faults for name in usable if (faults := read(name, frame).faults())} == {}


def test_the_numbers_of_a_reply_that_was_not_streamed_are_the_server_s_totals():
    texts = read("numbers", last_frame(KINDS["not streamed"]())).texts
    assert {"23.5", "90%", "4.3", "your server's totals"} <= set(texts)


@pytest.mark.parametrize(
    ("kind", "dots"),
    [("counted chunks", [40] * 10), ("ids and totals", [30, 10, 20]), ("counted at the end", []), ("uncounted", [])],
)
def test_the_chart_of_speeds_never_counts_chunks_as_tokens(qtbot, kind, dots):
    chart = ThroughputChart()
    qtbot.addWidget(chart)
    chart.show_frame(last_frame(KINDS[kind]()))
    assert list(chart.dots.data["y"]) == pytest.approx(dots)


@pytest.mark.parametrize("name", ["timeline", "throughput", "be-the-drafter"])
def test_a_view_that_counts_tokens_waits_until_the_chunks_prove_to_be_tokens(name):
    assert VIEWS[name].lacking(KINDS["uncounted"]())
    assert not VIEWS[name].lacking(KINDS["a chunk a token"]())


def test_arrivals_stack_each_rounds_tokens_over_its_wait():
    texts = read("arrivals", Frame(KINDS["inferred"](), step_of(2, Phase.JUDGE))).texts
    assert [text for text in texts if text.isdigit()] == ["4", "1", "3"] and texts.count("80 ms") == 3
    assert not VIEWS["arrivals"].is_filled_by(KINDS["rounds"]())


def test_arrivals_take_the_machines_place_where_a_server_tells_no_rounds():
    layout = Layout(VIEWS.values())
    for kind, picture in (("inferred", "arrivals"), ("uncounted", "arrivals"), ("rounds", "machine")):
        layout.follow(KINDS[kind]())
        assert layout.picture == picture


def test_the_numbers_of_inferred_rounds_say_so_and_give_no_rate():
    texts = read("numbers", last_frame(KINDS["inferred"]())).texts
    assert {"2.6", "18", "rounds inferred from timing"} <= set(texts) and not any("%" in text for text in texts)
