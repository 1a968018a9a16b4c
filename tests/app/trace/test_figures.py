"""Whatever a server tells, every report of a stored reply gives the same figures, and none that it didn't tell."""

import pytest
from msgspec.structs import replace

from draftscope.app.analysis.explanation import explain
from draftscope.app.analysis.facts import scene_facts
from draftscope.app.analysis.labels import number, percent
from draftscope.app.analysis.narration import narrate
from draftscope.app.analysis.race import lane_of, run_title
from draftscope.app.analysis.scene import Scene
from draftscope.app.analysis.summary import summarize
from draftscope.app.analysis.timeline import timeline_caption
from draftscope.app.cli.report import print_summary
from draftscope.app.exports.page import replay_data
from draftscope.app.servers.messages import ReplyTotals
from draftscope.app.trace.cursor import Frame, last_frame
from draftscope.app.trace.figures import figures_at, run_figures
from draftscope.app.trace.file import encode, parse
from draftscope.app.trace.rounds import TokenRef
from draftscope.app.trace.trace import Trace
from draftscope.widgets.views.registry import VIEWS
from tests.app.servers import fake
from tests.app.servers.fake import delta, event
from tests.server_traces import KINDS, USAGE, traced

# Tokens, acceptance rate, tokens a round and tokens a second.
EXPECTED = {
    "not streamed": (48, 0.9, 47 / 11, 23.5),
    "text alone": (None, None, None, None),
    "ids and totals": (7, 0.5, None, 20),
    "counted chunks": (41, None, None, 40),
    "counted at the end": (41, None, None, 40),
    "a chunk a token": (9, None, None, 10),
    "uncounted": (None, None, None, None),
}


@pytest.mark.parametrize("kind", EXPECTED)
def test_every_report_gives_the_figures_that_the_server_told(kind, capsys):
    trace = KINDS[kind]()
    tokens, accepted, a_round, speed = EXPECTED[kind]
    summary, facts = summarize(trace), scene_facts(Scene(last_frame(trace)), VIEWS.values())
    names = ("tokens_per_s", "tokens_per_round", "acceptance_rate", "tokens")
    assert [summary.get(name) for name in names] == pytest.approx([speed, a_round, accepted, tokens])
    assert (summary["rounds"], summary["hit_rate"]) == (None, None)
    assert facts.get("tokens") == (tokens and str(tokens))
    assert facts.get("tokens_per_s", "–") == lane_of(trace).facts["tokens/s"] == number(speed)
    assert facts.get("acceptance_rate", "–") == percent(accepted)
    replayed = replay_data(trace)["steps"][-1]["figures"]
    assert replayed == ["–", number(speed), percent(accepted), number(a_round)]
    print_summary(trace)
    printed = capsys.readouterr().out
    assert (f"{tokens} tokens;" if tokens else "tokens not counted;") in printed
    assert (f"{speed:.1f} tokens/s" if speed else "speed    not known") in printed
    assert (f"after {tokens} tokens" if tokens else "chunk") in narrate(last_frame(trace))


def test_tokens_a_round_are_not_worked_out_where_the_last_round_may_have_been_cut():
    figures = run_figures(traced([event(fake.llama_whole("stop"))], streamed=False))
    assert (figures.accepted, figures.tokens_per_round) == (36, None)


def test_guesses_past_the_end_are_kept_apart():
    summary = summarize(traced(fake.recorded("model-stop")))
    assert (summary["accepted"], summary["engine_totals"]["accepted"]) == (11, 12)


@pytest.mark.parametrize(("kind", "speeds"), [("counted chunks", {40}), ("ids and totals", {30, 20})])
def test_the_speed_is_right_at_every_cursor(kind, speeds):
    trace = KINDS[kind]()
    shown = [figures_at(Frame(trace, step)).tokens_per_s for step in range(trace.steps)]
    assert {round(speed) for speed in shown if speed} == speeds


def test_sentences_count_a_chunk_s_tokens_or_call_it_a_chunk():
    counted, uncounted = KINDS["counted chunks"](), KINDS["uncounted"]()
    assert narrate(Frame(counted, 5)).startswith("The server sends 4 tokens in 100 ms")
    assert timeline_caption(Scene(last_frame(counted))) == "The server wrote 16 tokens in 400 ms."
    assert narrate(Frame(uncounted, 5)).startswith("The server sends a chunk of text in 100 ms")
    assert not {"round_tokens", "timeline_tokens"} & set(scene_facts(Scene(Frame(uncounted, 5)), VIEWS.values()))


def test_a_pass_that_a_parser_sends_as_two_chunks_counts_once():
    counts = [("A", 1), (" b c", 3), (" d", 3), (" e f", 5)]
    chunks = [event(delta(text) | {"usage": {"completion_tokens": count}}) for text, count in counts]
    figures = run_figures(traced(chunks))
    assert (figures.tokens, *figures.timing) == pytest.approx((5, 4, 0.3))


def test_a_first_chunk_of_several_tokens_stays_out_of_the_speed():
    trace = traced(fake.chunked_reply(USAGE, fake.PASSES[1:]))
    assert run_figures(trace).tokens_per_s == pytest.approx(40)
    assert "from its length" in trace.end.message
    assert run_figures(traced(fake.chunked_reply(USAGE, fake.PASSES[1:3]))).tokens_per_s is None


def test_usage_that_covers_several_answers_is_not_taken_for_one():
    other = {"choices": [{"index": 1, "delta": {"content": "other"}}]}
    assert run_figures(traced([event(other), *fake.chunked_reply(USAGE)])).tokens is None


def test_usage_is_found_in_the_last_event_of_a_response():
    last = {"type": "response.completed", "response": {"usage": {"output_tokens": 6}}}
    chunks = [*({"type": "response.output_text.delta", "delta": text} for text in ("A", " b c d e f")), last]
    assert run_figures(traced(map(event, chunks))).tokens == 6


def test_chunks_in_a_trace_of_format_2_are_not_counted_as_tokens():
    header, *rest = KINDS["uncounted"]().events
    lacks = tuple(detail for detail in header.lacks if detail not in ("tokens", "token counts"))
    trace = parse(encode(Trace.of([replace(header, version=2, lacks=lacks), *rest])).decode(), "old")
    assert (len(trace.tokens), run_figures(trace).tokens_per_s) == (11, None)


def test_totals_say_when_some_replies_were_not_counted():
    counted, uncounted = (ReplyTotals.of(KINDS[kind]()) for kind in ("counted chunks", "uncounted"))
    assert uncounted.in_words == "tokens not counted, guesses not told"
    assert (counted + uncounted).in_words == "at least 41 tokens, guesses not told, 40.0 tokens/s"


def test_a_stand_in_temperature_gives_no_word_about_sampling():
    trace = traced(fake.recorded("model-native"), unset=("temperature",), temperature=1.0)
    frames = [Frame(trace, step) for step in range(trace.steps)]
    refs = [trace.locate(position) for position in range(len(trace.tokens))] + [TokenRef(1, "guess", 1)]
    words = " ".join([run_title(trace), *map(narrate, frames), *(explain(frames[-1], ref).rule for ref in refs)])
    assert not [each for each in ("T = 1", "random draw", "drew it") if each in words]


def test_a_merged_round_gives_no_facts_of_a_single_pass():
    trace = KINDS["merged rounds"]()
    assert trace.rounds[-1].drafted.merged
    assert not {"round_width", "round_guesses", "round_time"} & set(
        scene_facts(Scene(last_frame(trace)), VIEWS.values())
    )
