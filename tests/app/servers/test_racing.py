import threading
from datetime import timedelta
from itertools import count, repeat

import pytest

from draftscope.app.analysis.race import comparison, racers_of
from draftscope.app.analysis.summary import summarize
from draftscope.app.engine.request import Request
from draftscope.app.errors import BadInputError, Cancelled, DraftscopeError
from draftscope.app.progress import Monitor
from draftscope.app.servers.racing import RaceListener
from draftscope.app.servers.runs import server_run
from draftscope.app.settings.schema import Settings
from draftscope.app.trace.file import encode, parse
from draftscope.app.trace.trace import Trace
from tests.app.servers import fake
from tests.app.servers.asking import notes_of, run, sent_to
from tests.app.servers.fake_switches import WORDS, arrive_at, serve_mlx_lm, serve_speculating_ollama

CHAT = "/v1/chat/completions"
OFF_AND_ON = [("default_model", None), ("default_model", "small")]
MTP = {"modelfile": "", "model_info": {"general.architecture": "q", "q.nextn_predict_layers": 1}}


@pytest.fixture(autouse=True)
def _chunks_arrive_a_second_apart(monkeypatch):
    arrive_at(monkeypatch, count(1))


def raced(server, listener=None, monitor=None, skip=None):
    request = Request(Settings(server=server.url, prompt="Hi"), baseline=True, skip_baseline=skip)
    return parse(encode(Trace.of(server_run(request, monitor or Monitor(), listener=listener))).decode(), "trace")


def test_mlx_lm_runs_the_model_that_it_was_started_with_and_loads_nothing(server):
    loads = serve_mlx_lm(server)
    trace = run(server)
    assert (trace.header.target.kernel, trace.text, loads, notes_of(trace)) == ("mlx-lm", "".join(WORDS), [], "")
    assert sent_to(server, CHAT)[0]["repetition_penalty"] == 0
    assert "leaves out the prompt" in notes_of(run(server, repetition_penalty=1.2))
    assert sent_to(server, CHAT)[1]["repetition_context_size"] > trace.header.settings.max_new_tokens
    assert "honour" not in notes_of(run(server, temperature=1.0, top_k=5, min_p=0.1))
    with pytest.raises(BadInputError, match="has no model typo"):  # it would unload its own, and download that
        run(server, target="typo")


def test_an_mlx_lm_that_was_started_without_a_model_says_so(server, caplog):
    serve_mlx_lm(server)
    completion = server.routes[CHAT]
    refusal = 404, {"error": "expected str, bytes or os.PathLike object, not NoneType"}
    server.routes[CHAT] = server.routes["/v1/completions"] = lambda body: (
        refusal if "model" in body else completion(body)
    )
    with pytest.raises(BadInputError, match=r"without --model.*It lists mlx-community/giant\."):
        raced(server)
    assert "reload" not in caplog.text


def test_another_server_with_a_health_check_is_not_taken_for_mlx_lm(server):
    server.serves(fake.chunked_reply, owner=None)
    server.routes |= {"/health": {"status": "ok"}, "/v1/completions": (400, {"error": "prompt is required"})}
    assert run(server).header.target.kernel == ""


@pytest.mark.parametrize(("plain", "same"), [(["The", " sky is", " bl", "ue"], True), (["The", " sea"], False)])
def test_a_race_compares_the_texts_and_leaves_speculation_on(server, plain, same):
    loads = serve_mlx_lm(server, plain=plain)
    trace = raced(server)
    assert (summarize(trace)["baseline"]["same_output"], loads) == (same, OFF_AND_ON)
    assert ("same" in comparison(*racers_of(trace))) == same
    on, off = sent_to(server, CHAT)
    assert off == on | {"draft_model": None}


def test_the_user_is_told_before_the_first_reply_and_nothing_reloads_unless_they_agree(server):
    loads = serve_mlx_lm(server)
    told = []
    trace = raced(server, RaceListener(lambda warning: told.append((warning, sent_to(server, CHAT)))))
    [(warning, replies)] = told
    assert "reload default_model twice" in warning
    assert (replies, loads, trace.baseline, trace.text) == ([], [], None, "".join(WORDS))


@pytest.mark.parametrize(("kept", "keep_alive"), [(timedelta(minutes=30), "30m"), (timedelta(days=100_000), -1)])
def test_ollama_is_timed_apart_from_its_loads_and_left_as_it_was(server, caplog, kept, keep_alive):
    serve_speculating_ollama(server, kept=kept)
    assert summarize(raced(server))["speed_up"] == pytest.approx(3)
    assert "reload wren:latest twice" in caplog.text
    asked = [(path, body) for path, _, body in server.requests if path in ("/api/chat", "/api/generate")]
    assert [(path, body["options"].get("draft_num_predict")) for path, body in asked] == [
        ("/api/chat", None),
        ("/api/generate", 0),
        ("/api/chat", 0),
        ("/api/generate", None),
    ]
    assert {body["options"]["num_ctx"] for _, body in asked} == {4096}
    assert {body["keep_alive"] for body in sent_to(server, "/api/generate")} == {keep_alive}


@pytest.mark.parametrize(
    ("served", "words"),
    [
        ({"version": "0.24.0"}, "Before 0.30"),
        ({"modelfile": "FROM a"}, "neither a drafter nor MTP layers"),
        ({"parameters": "top_k  20\ndraft_num_predict      0"}, "above 0"),
        (MTP, "above 0"),
        ({"details": {"format": "safetensors"}}, "watch --label"),
        (MTP | {"parameters": "draft_num_predict      4"}, ""),
    ],
)
def test_an_ollama_with_nothing_to_switch_says_so_and_is_not_reloaded(server, served, words):
    serve_speculating_ollama(server, **served)
    trace = raced(server)
    assert words in notes_of(trace)
    assert (trace.baseline is None, sent_to(server, "/api/generate") == []) == (bool(words), bool(words))


def test_an_mlx_lm_without_a_draft_model_is_not_raced(server):
    serve_mlx_lm(server, draft=None)
    trace = raced(server)
    assert ("without --draft-model" in notes_of(trace), trace.baseline, len(sent_to(server, CHAT))) == (True, None, 1)


def test_a_server_without_a_switch_points_to_labels(server, caplog):
    server.serves(fake.chunked_reply)
    assert raced(server).baseline is None
    assert "watch --label" in caplog.text


def test_a_switch_that_is_ignored_gives_no_speed_up(server, caplog):
    serve_mlx_lm(server)
    completion = server.routes[CHAT]
    server.routes["/v1/completions"] = lambda body: completion(body | {"draft_model": "small"})
    assert summarize(raced(server))["speed_up"] is None
    assert "no sign of dropping its draft model" in caplog.text


def test_a_plain_run_with_accepted_guesses_gives_no_speed_up(server, caplog):
    serve_mlx_lm(server)
    server.routes[CHAT] = fake.lm_studio_reply
    assert raced(server).baseline is None
    assert "still speculated" in caplog.text


def test_a_run_that_came_all_at_once_is_not_raced(server, caplog, monkeypatch):
    arrive_at(monkeypatch, repeat(1))
    loads = serve_mlx_lm(server)
    assert (raced(server).baseline, loads) == (None, [])
    assert "well enough for a race" in caplog.text


@pytest.mark.parametrize("ending", ["skipped", "stopped", "failed"])
def test_speculation_is_switched_back_on_however_the_plain_run_ends(server, ending):
    loads = serve_mlx_lm(server)
    completion = server.routes[CHAT]
    monitor = Monitor()
    skip = threading.Event()

    def chat(body):
        if "draft_model" not in body:
            return completion(body)
        if ending == "failed":
            return 500, {"error": "out of memory"}
        (skip if ending == "skipped" else monitor.cancelled).set()
        return [fake.event(fake.delta("The")), fake.STALL]

    server.routes[CHAT] = chat
    if ending == "skipped":
        assert raced(server, monitor=monitor, skip=skip).baseline is None
    else:
        with pytest.raises(DraftscopeError if ending == "failed" else Cancelled) as raised:
            raced(server, monitor=monitor)
        assert ending == "stopped" or "with speculation off failed" in str(raised.value)
    assert loads == OFF_AND_ON
