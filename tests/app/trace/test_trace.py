import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from draftscope.app.library.recordings import TITLES, recording_path
from draftscope.app.trace.cursor import Frame, last_frame
from draftscope.app.trace.file import load_trace
from draftscope.app.trace.rounds import Fate
from draftscope.app.trace.trace import Trace
from tests.traces import add_round, opening, state, traces


def test_the_metrics(three_rounds):
    totals = three_rounds.totals[-1]
    assert (totals.acceptance_rate, totals.hit_rate, totals.tokens_per_round) == (0.5, 0.75, 3.0)
    assert [tuple(depth) for depth in totals.by_depth] == [(3, 3, 2), (3, 2, 2), (3, 2, 1), (3, 1, 1)]
    assert (totals.tokens_per_s, last_frame(three_rounds).speed_up) == pytest.approx((24, 2.4))


def test_a_rejected_sibling_is_no_miss():
    trace = opening()
    for accepted in (2, 1):
        add_round(trace, [0, 1, 2, 3], accepted, own=4, parents=[-1, -1, 1, 1])
    totals = trace.totals[-1]
    assert (totals.hit_rate, totals.misses, totals.rejected, totals.drafted_positions) == (0.75, 1, 5, 4)
    assert [tuple(depth) for depth in totals.by_depth] == [(2, 2, 2), (2, 2, 1)]


@given(traces)
def test_a_miss_is_a_round_that_ends_in_a_correction(trace):
    corrected = [round_.output_fate(round_.final_row) is Fate.CORRECTION for round_ in trace.rounds]
    half = len(corrected) // 2
    assert trace.totals[-1].misses == sum(corrected)
    assert trace.totals[-1].since(trace.totals[half]).misses == sum(corrected[half:])


def test_the_fates(three_rounds):
    clean, _, mixed = three_rounds.rounds
    assert [mixed.guess_fate(slot).value for slot in range(4)] == ["accepted", "accepted", "rejected", "discarded"]
    assert [mixed.output_fate(row).value for row in range(5)] == [
        "accepted",
        "accepted",
        "correction",
        "revoked",
        "revoked",
    ]
    assert clean.output_fate(4) is Fate.BONUS


MOVES = [
    lambda frame: frame.step + 1,
    lambda frame: frame.step - 1,
    lambda frame: 0,
    lambda frame: frame.trace.steps,
    Frame.next_round,
    Frame.previous_round,
    Frame.next_rejection,
    Frame.previous_rejection,
]


@given(traces, st.lists(st.sampled_from(MOVES), max_size=40))
def test_any_path_shows_what_the_live_run_showed_there(trace, moves):
    live = Trace.of([*trace.events[:2]])
    live.baseline = trace.baseline
    first_seen = {0: state(last_frame(live))}
    for event in trace.events[2:-1]:
        live.append(event)
        first_seen[live.steps - 1] = state(last_frame(live))
    frame = Frame(trace, 0)
    for move in moves:
        frame = Frame(trace, frame.to_step(move(frame)))
        assert state(frame) == first_seen[frame.step]


def test_moves_stop_at_the_judging(three_rounds):
    start, end = Frame(three_rounds, 1), last_frame(three_rounds)
    assert (start.next_round(), start.next_rejection(), start.previous_rejection()) == (4, 8, 1)
    assert (end.previous_round(), end.previous_rejection(), end.next_rejection()) == (12, 12, end.step)
    assert Frame(three_rounds, 8).next_rejection() == 12


@pytest.mark.parametrize("name", TITLES)
def test_every_recorded_verdict_follows_from_the_file_alone(name):
    header, *lines = map(json.loads, recording_path(name).read_bytes().splitlines())
    drafts, passes, judgings = (
        [line for line in lines if line["event"] == kind] for kind in ("drafted", "verified", "judged")
    )
    judged = 0
    for draft, verified, judging in zip(drafts, passes, judgings, strict=True):
        for verdict in judging["verdicts"]:
            guess = draft["guesses"][verdict["guess"]]
            output = verified["outputs"][guess["parent"] + 1]
            p = dict(zip(output["tokens"], output["p"], strict=True))
            if header["settings"]["temperature"] == 0:
                assert verdict["accepted"] == (guess["token"] == max(p, key=p.get))
            else:
                assert verdict["accepted"] == (
                    verdict["draw"] < p[guess["token"]] / (guess["q"] if guess.get("drawn") else 1)
                )
            judged += 1
    trace = load_trace(recording_path(name))
    assert judged == trace.totals[-1].accepted + trace.totals[-1].rejected
    assert last_frame(trace).same_as_plain is (True if header["settings"]["temperature"] == 0 else None)
