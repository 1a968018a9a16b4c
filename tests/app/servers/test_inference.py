"""Rounds from arrival times, against models of servers and of what lies between them and us."""

import json
import random
from itertools import accumulate

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from draftscope.app.analysis.narration import narrate
from draftscope.app.analysis.summary import summarize
from draftscope.app.exports.table import token_records
from draftscope.app.servers.chunks import parse_chunk
from draftscope.app.servers.recognition import Identity
from draftscope.app.servers.recorder import ReplyRecorder, Subject
from draftscope.app.servers.registry import SERVERS
from draftscope.app.settings.schema import Settings
from draftscope.app.trace.cursor import Frame, step_of
from draftscope.app.trace.events import Drafted
from draftscope.app.trace.figures import run_figures
from draftscope.app.trace.rounds import Phase
from tests.app.servers.wire import call, chat
from tests.server_traces import arriving, stored, word_by_word

SIZES = [4, 1, 3, 4, 2, 1, 4, 4, 1, 2, 3, 1, 4, 2, 4, 1]
seeds = st.integers(0, 2**32)
paces = st.sampled_from([0.004, 0.012, 0.05, 0.4])  # from a quick GPU's pass to a slow CPU's


def times_of(rounds, seed=0, trickle=5e-5):
    """When each token is written, given each round's tokens and seconds. The first comes from the prefill."""
    rng = random.Random(seed)
    ends = accumulate((seconds * rng.uniform(0.95, 1.05) for _, seconds in rounds), initial=0.3)
    sizes = [1, *(size for size, _ in rounds)]
    return [end + place * trickle for end, size in zip(ends, sizes, strict=True) for place in range(size)]


def drafted(seed, pace, k=3, count=40):
    rng = random.Random(seed)
    sizes = [next((hits for hits in range(k) if rng.random() > 0.65), k) + 1 for _ in range(count)]
    return [(size, 2 * pace) for size in [k + 1, 1, *sizes]]


def looked_up(seed, pace, cost):
    rng = random.Random(seed)
    later = [(rng.randint(1, 4), cost * pace) if rng.random() < 0.1 else (1, pace) for _ in range(60)]
    return [*[(1, pace)] * 14, (4, cost * pace), (1, pace), *later]


def sizes_in(trace):
    return [each["tokens"] for each in summarize(trace)["rounds"]]


def assert_no_round(trace, *findings):
    assert trace.end.arrivals in findings and not trace.rounds_inferred
    assert all(len(round_.emitted) == 1 and not round_.guesses for round_ in trace.rounds)
    assert summarize(trace)["rounds"] is None and summarize(trace)["tokens_per_round"] is None


@settings(max_examples=30)
@given(seeds, paces, st.integers(1, 7))
def test_a_draft_models_rounds_are_found_at_any_speed(seed, pace, k):
    rounds = drafted(seed, pace, k)
    assert sizes_in(word_by_word(times_of(rounds, seed))) == [size for size, _ in rounds]


@settings(max_examples=20)
@given(seeds, st.sampled_from([(0.008, 1.2), (0.05, 1.2), (0.05, 2.6)]))
def test_a_lookups_few_rounds_are_found_among_plain_passes(seed, machine):
    rounds = looked_up(seed, *machine)
    assert sizes_in(word_by_word(times_of(rounds, seed))) == [size for size, _ in rounds]


@pytest.mark.parametrize(
    ("sizes", "seconds"),
    [(SIZES, 0.01), (SIZES, 0.137), ([4, 2, 3, 4, 3, 2, 4, 4, 2, 3, 4], 0.06), ([3, 2, 4, 1, 3], 0.06)],
)
def test_a_server_as_even_as_a_clock_that_sends_each_round_in_one_write(sizes, seconds):
    times = [seconds * number for number, size in enumerate([1, *sizes], 1) for _ in range(size)]
    assert sizes_in(word_by_word(times)) == sizes


def test_a_lookups_long_guesses_dont_make_the_plain_passes_one_round():
    rounds = [(1, 0.05)] * 6 + [(49, 1.1)] * 8 + [(1, 0.05)] * 6
    assert sizes_in(word_by_word(times_of(rounds))) == [size for size, _ in rounds]


def test_a_reply_whose_one_hit_is_slower_than_plain_decoding_shows_it():
    rounds = [*[(1, 0.05)] * 20, (2, 0.13), *[(1, 0.05)] * 20]
    assert sizes_in(word_by_word(times_of(rounds))) == [size for size, _ in rounds]


def test_whole_rounds_are_told_from_a_buffer_by_being_written_token_by_token():
    rounds = [(4, 0.17)] * 20
    assert sizes_in(word_by_word(times_of(rounds))) == [4] * 20
    assert_no_round(word_by_word(times_of(rounds, trickle=0)), "buffered")


@settings(max_examples=30)
@given(seeds, paces, st.sets(st.integers(1, 15), max_size=2), st.floats(0.2, 2.9))
def test_plain_tokens_that_come_late_make_no_round(seed, pace, late, passes):
    times = times_of([(1, pace)] * 80, seed)
    held_up = [time + passes * pace * (index / 5 in late) for index, time in enumerate(times)]
    assert_no_round(word_by_word(list(accumulate(held_up, max))), "singly", "uneven")


def in_batches(times, size):
    return [times[min(index // size * size + size, len(times)) - 1] for index in range(len(times))]


def on_a_timer(times, tick):
    return [(time // tick + 1) * tick for time in times]


def at_most_every(times, seconds):
    """A proxy that flushes with the first write that comes so long after its last flush."""
    flushes = list(accumulate(times, lambda last, time: time if time - last >= seconds else last))
    return [next((flush for flush in flushes if flush >= time), times[-1]) for time in times]


@settings(max_examples=12)
@pytest.mark.parametrize(
    "buffer",
    [
        lambda times: in_batches(times, 3),
        lambda times: in_batches(times, 16),
        lambda times: on_a_timer(times, 0.1),
        lambda times: on_a_timer(times, 0.5),
        lambda times: at_most_every(times, 0.3),
    ],
)
@given(seed=seeds, speculates=st.booleans())
def test_behind_a_buffer_it_says_that_it_cant_tell(buffer, seed, speculates):
    rounds = drafted(seed, 0.04) if speculates else [(1, 0.06)] * 100
    trace = word_by_word(buffer(times_of(rounds, seed)))
    assert_no_round(trace, "buffered")
    assert "Can't tell" in trace.end.message and not trace.arrived_singly


def test_a_reply_that_a_proxy_held_to_its_end_has_no_speed():
    trace = word_by_word([5 + 0.002 * (index // 30) for index in range(90)])
    assert_no_round(trace, "at once")
    summary = summarize(trace)
    assert (summary["tokens"], summary["tokens_per_s"], summary["prefill_s"]) == (90, None, None)


def test_a_poor_network_makes_no_rounds_of_plain_tokens():
    rng = random.Random(1)
    for _ in range(10):
        times = [time + rng.expovariate(30) for time in times_of([(1, 0.05)] * 100)]
        assert_no_round(word_by_word(list(accumulate(times, max))), "uneven", "buffered")


def test_a_token_that_a_parser_cuts_into_several_chunks_is_no_round():
    thought = [(0.05 * index, chat(reasoning_content=f" t{index}")) for index in range(1, 31)]
    turn = [
        (1.55, each) for each in (chat(reasoning_content="."), chat(content="\n"), call(0, "f"), call(0, None, "{"))
    ]
    arguments = [(0.05 * index, call(0, None, "1")) for index in range(32, 50)]
    assert_no_round(arriving([*thought, *turn, *arguments], tokens=49), "singly")


def test_chunks_in_which_a_parser_gathered_tokens_are_no_rounds():
    chunks = [(0.2 * index, chat(content=" a few words")) for index in range(1, 20)]
    assert_no_round(arriving(chunks, tokens=57), "gathered")
    letters = [(0.15 * index, chat(content="龘")) for index in range(1, 20)]
    assert_no_round(arriving(letters, tokens=57), "gathered")


def test_a_call_that_was_held_back_among_rounds_is_marked():
    times = times_of([(size, 0.08) for size in SIZES])
    chunks = [(time, chat(content=f" w{index}")) for index, time in enumerate(times)]
    trace = arriving([*chunks, (times[-1] + 2, call(0, "weather", '{"city": "Oslo", "days": 3}'))], tokens=70)
    assert trace.rounds_inferred and [round_.drafted.merged for round_ in trace.rounds] == [False] * 16 + [True]


def test_two_rounds_that_were_held_up_into_one_are_marked():
    times = times_of([(size, 0.08) for size in SIZES * 2])
    start = 1 + sum(SIZES) + 4 + 1
    times[start : start + 7] = [times[start + 6] + 0.05] * 7
    trace = word_by_word(times)
    assert sum(round_.drafted.merged for round_ in trace.rounds) == 7 and max(sizes_in(trace)) == 4


def test_chunks_that_count_their_tokens_are_rounds_whose_text_is_not_split():
    counts = accumulate([1, *SIZES])
    chunks = [
        (0.02 * index, chat(content=" some") | {"usage": {"completion_tokens": n}}) for index, n in enumerate(counts)
    ]
    trace = arriving(chunks, tokens=1 + sum(SIZES))
    assert sizes_in(trace) == SIZES and not any(round_.guesses for round_ in trace.rounds)
    assert run_figures(trace).accepted == sum(SIZES) - len(SIZES)


def test_the_rejected_guesses_stay_unknown():
    trace = word_by_word(times_of([(size, 0.08) for size in SIZES]))
    summary = summarize(trace)
    assert summary["rounds_inferred"] and summary["accepted"] == 25 and summary["tokens_per_round"] == 41 / 16
    unknown = ("drafted", "rejected", "acceptance_rate", "hit_rate", "by_depth")
    assert [summary[name] for name in unknown] == [None] * 5
    first = summary["rounds"][0]
    assert (first["drafted"], first["accepted"], first["text"]) == (None, 3, " w1 w2 w3 w4")
    assert [row["fate"] for row in token_records(trace)[1:5]] == ["accepted (inferred)"] * 3 + [None]
    assert narrate(Frame(trace, step_of(0, Phase.JUDGE))).startswith("4 tokens arrive together after")


def test_tokens_that_came_with_the_first_dont_raise_the_speed():
    times = [0.3] * 3 + [0.3 + 0.08 * index for index, size in enumerate(SIZES, 1) for _ in range(size)]
    trace = word_by_word(times)
    assert run_figures(trace).tokens_per_s == pytest.approx(41 / (16 * 0.08))
    assert trace.end.totals.timed_tokens == 41


def test_a_server_that_starts_with_a_round_is_no_buffer():
    times = times_of([(4, 1.2)] * 14)
    chunks = [(time, chat(content=" w")) for time in [times[0] - 2e-4, times[0] - 1e-4, *times]]
    assert sizes_in(arriving(chunks, kind=SERVERS["mlx-lm"])) == [2, *[4] * 14]
    assert_no_round(arriving(chunks), "buffered")


def test_the_end_token_is_the_last_rounds_own():
    times = times_of([(size, 0.08) for size in [*SIZES, 2]])
    chunks = [(time, chat(content=f" w{index}")) for index, time in enumerate(times)]
    assert sizes_in(arriving(chunks, tokens=len(chunks) + 1, finish="stop")) == [*SIZES, 3]


def test_rounds_are_handed_out_while_the_reply_streams():
    recorder = ReplyRecorder(Subject(Settings(prompt="Hi"), Identity()))
    events = []
    for time in times_of([(size, 0.08) for size in SIZES]):
        events += recorder.feed(parse_chunk(json.dumps(chat(content=" w")).encode(), time))
    assert sum(isinstance(event, Drafted) for event in events) >= len(SIZES) - 2
    assert stored([*events, *recorder.finish()]).rounds_inferred


@settings(max_examples=60)
@given(
    st.lists(st.tuples(st.sampled_from([0, 1e-4, 0.003, 0.03, 0.1, 5]), st.integers(0, 3)), max_size=40), st.booleans()
)
def test_any_times_keep_the_text_and_the_time(steps, counted):
    times = list(accumulate(gap for gap, _ in steps))
    counts = accumulate(count for _, count in steps)
    usages = [{"usage": {"completion_tokens": 1 + count}} if counted else {} for count in counts]
    trace = arriving([(time, chat(content=f" {time:.1f}") | usage) for time, usage in zip(times, usages, strict=True)])
    assert trace.text_of(trace.tokens) == trace.text == "".join(f" {time:.1f}" for time in times)
    assert trace.totals[-1].elapsed_s <= max(times, default=0) + 1e-4
