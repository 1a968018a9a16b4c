"""Replays: the rounds that they give, and how they read a trace's text."""

import random
import shutil
from itertools import pairwise

import pytest
from msgspec.structs import replace

from draftscope.app.decoding.model import Vocabulary
from draftscope.app.engine.engine import Engine
from draftscope.app.engine.replay.cutting import longest_first
from draftscope.app.engine.replay.reading import read_in
from draftscope.app.engine.replay.request import ReplayRequest, told_k
from draftscope.app.engine.replay.running import replay, replays_at_hand
from draftscope.app.errors import BadInputError
from draftscope.app.library.remembering import memory_of
from draftscope.app.progress import Monitor
from draftscope.app.servers.chunks import Piece
from draftscope.app.servers.round_events import RoundWriter
from draftscope.app.servers.rounds import NEVER_TOLD, ServerRound
from draftscope.app.settings.messages import Message, ToolCall
from draftscope.app.settings.schema import Settings
from draftscope.app.templates.jinja import JinjaTemplate
from draftscope.app.trace import events
from draftscope.app.trace.file import encode, parse
from draftscope.app.trace.headers import new_signature
from draftscope.app.trace.trace import Trace
from tests import tiny
from tests.server_traces import KINDS

TEMPLATE = (
    "{% for m in messages %}<{{ m.role[0] }}>{% if m.reasoning_content %}<think>{{ m.reasoning_content }}</think>"
    "{% endif %}{{ m.content }}{% for c in m.tool_calls or [] %}<call>{{ c.function.name }}{% endfor %}<end>"
    "{% endfor %}<a>"
)
WORDS = ["<end>", "<think>", "</think>", "<call>", "<u>", "<a>", " the", " cat", " sat", " on", " mat", "at", " c"]
END = 256
CHUNKS = ("guesses", "tokens", "token counts")


class Words(Vocabulary):
    """Every byte, and a few longer tokens."""

    def __init__(self, words=WORDS, template=TEMPLATE):
        self.name = "words"
        self.pieces = [*(bytes([byte]) for byte in range(256)), *(word.encode() for word in words)]
        self.size = len(self.pieces)
        self.special = {END}
        self.template = JinjaTemplate("words", template, {})

    def encode(self, text):
        return longest_first(text.encode(), {piece: token for token, piece in enumerate(self.pieces)}, 8)

    def decode(self, tokens):
        return b"".join(map(self.piece, tokens)).decode(errors="replace")

    def piece(self, token):
        return self.pieces[token]

    entries = property(lambda self: dict(enumerate(self.pieces)))


def watched(pieces, lacks=(), stop="length", reply=None, size=1, **settings):
    """A reply as the relay keeps it: without ids, and with the prompt as one piece."""
    settings = Settings(**{"server": "http://localhost:1", "prompt": " the cat", "drafter": "server"} | settings)
    writer = RoundWriter()
    prompt, stream = writer.number([Piece(settings.prompt.encode())])
    lacks = (*NEVER_TOLD, "prompt", "token ids", *lacks)
    models = (events.ModelInfo("served"), events.ModelInfo("the server's"))
    header = events.Header(*new_signature(), "a server", settings, *models, size, prompt, lacks=lacks)
    for piece in pieces:
        stream += writer.write(ServerRound([Piece(piece.encode())], 0.1), True, 0)
    return Trace.of([header, *stream, events.End(stop, "".join(pieces), reply=reply)])


def read(trace, vocabulary=None):
    vocabulary = vocabulary or Words()
    text = read_in(trace, vocabulary, frozenset({END}))
    pieces = [vocabulary.piece(token).decode(errors="replace") for token in text.reply]
    return vocabulary.decode(text.prompt), pieces, text


def replayed(engine, original, memory=(), **choices):
    trace = Trace.of(replay(engine, ReplayRequest(original, Settings(**{"k": "auto"} | choices), memory), Monitor()))
    return parse(encode(trace).decode(), "replay")


def rounds_of(trace):
    return [([guess.token for guess in round_.guesses], round_.path, round_.emitted) for round_ in trace.rounds]


def elsewhere(trace):
    """The trace as it is on a machine that lacks its target."""
    header = replace(trace.header, target=replace(trace.header.target, name="/no/such/target"))
    return Trace.of([header, *trace.events[1:]])


@pytest.fixture(scope="module")
def runner():
    return Engine()


@pytest.mark.parametrize(
    ("drafting", "sampling"),
    [
        ({}, {"k": 3}),
        ({"branches": 3}, {"k": 3}),
        ({"draft_p_min": 0.15}, {}),
        ({}, {"repetition_penalty": 1.3}),
        ({"drafter": "lookup"}, {"k": 5}),
    ],
)
def test_a_runs_own_drafter_gives_its_rounds_again_without_the_target(runner, engine, pair, drafting, sampling):
    original = elsewhere(tiny.run(runner, pair.with_values(drafting | sampling)))
    trace = replayed(engine, original, draft_model=pair.draft_model, device=pair.device, **drafting)
    assert rounds_of(trace) == rounds_of(original)
    assert trace.totals[-1].accepted and trace.totals[-1].rejected
    assert (trace.text, trace.end.stop) == (original.text, original.end.stop)
    assert "target" not in engine.models._models


def test_a_head_reads_the_real_target_and_is_refused_without_it(runner, pair, head):
    original = tiny.run(runner, pair.with_values({"drafter": "mtp", "mtp_head": head}))
    choices = {"drafter": "mtp", "mtp_head": head, "device": pair.device, "kernels": pair.kernels}
    assert rounds_of(replayed(runner, original, **choices)) == rounds_of(original)
    with pytest.raises(BadInputError, match="reads the target"):
        replayed(runner, elsewhere(original), **choices)


def test_a_replay_keeps_a_sampled_text_and_invents_no_figure(runner, pair):
    original = tiny.run(runner, pair.with_values({"temperature": 1.0}))
    trace = replayed(runner, original, draft_model=pair.draft_model, device=pair.device)
    assert trace.tokens == original.tokens
    assert trace.header.replayed == events.Replayed(original.header.run_id)
    assert trace.lacks == {"probabilities", "phase times", "times", "caches"}
    assert not any(round_.seconds for round_ in trace.rounds)
    assert "our guesses" in trace.header.notes[0] and "sampled" in trace.header.notes[1]
    for round_ in trace.rounds:
        for row, output in enumerate(round_.verified.outputs):
            is_on_text = row == 0 or row - 1 in round_.path
            assert (output.tokens != [events.UNKNOWN_TOKEN], output.p) == (is_on_text, [])


def test_a_draft_model_of_another_family_is_refused_before_it_is_loaded(runner, engine, pair, tmp_path):
    other = shutil.copytree(pair.draft_model, tmp_path / "other")
    tiny.letter_tokenizer(tiny.LETTERS[::-1]).save_pretrained(other)
    original = elsewhere(tiny.run(runner, pair))
    with pytest.raises(BadInputError, match="another family can't draft"):
        replayed(engine, original, draft_model=str(other))
    assert not engine.models._models
    shutil.copytree(pair.draft_model, tmp_path / "fitting")
    request = ReplayRequest(replace_parameters(original), Settings(device=pair.device))
    names = [trace.header.drafter.name for trace in replays_at_hand(engine, request, [str(tmp_path)], Monitor())]
    assert names[:2] == ["Lookup", str(tmp_path / "fitting")] and str(other) not in names


def replace_parameters(trace):
    """Its target is small, but larger than the tiny draft, so that no real model of this machine is tried."""
    header = replace(trace.header, target=replace(trace.header.target, parameters=1_000_000))
    return Trace.of([header, *trace.events[1:]])


@pytest.mark.parametrize("kind", KINDS)
def test_a_lookup_replays_a_servers_own_tokens_or_asks_for_a_tokenizer(engine, kind):
    original = KINDS[kind]()
    try:
        trace = replayed(engine, original, drafter="lookup")
    except BadInputError as error:
        assert "tokens" in original.lacks and "Only its tokenizer is read" in str(error)
    else:
        assert trace.text == original.text and trace.header.replayed.on_server and not trace.header.settings.server


def test_without_a_tokenizer_a_lookup_still_copies_from_the_prompt_and_from_earlier_replies(engine):
    pieces = [" the", " c", "at", " sat", " on", " the", " mat"]
    trace = replayed(engine, watched(pieces, stop="eos", prompt="Say: the cat sat on the mat."), drafter="lookup", k=8)
    assert [len(round_.path) for round_ in trace.rounds] == [0, 5] and "token ids" in trace.lacks
    earlier = watched([" one", " two", " three", " four", " five"])
    original = watched([" one", " two", " three", " four", " six", " seven"])
    trace = replayed(engine, original, memory_of([earlier, original], original.header), drafter="memory")
    assert (trace.totals[-1].accepted, trace.totals[-1].rejected) == (3, 1)


def test_k_is_the_originals_where_it_tells_it():
    assert told_k(KINDS["rounds"]()) == 2
    assert told_k(KINDS["a chunk a token"]()) is None


def test_the_streams_boundaries_stand_and_the_end_token_is_added():
    prompt, pieces, _ = read(watched([" c", "at", " sat", "", "é", ""], stop="eos"))
    assert prompt == "<u> the cat<end><a>"
    assert pieces == [" c", "at", " sat", "�", "�", "<end>"]


@pytest.mark.parametrize("seed", range(10))
def test_chunks_that_are_no_tokens_are_cut_afresh(seed):
    rng = random.Random(seed)
    whole = "".join(rng.choices([" the", " cat", " sat", "😀", "x"], k=30))
    cuts = sorted({0, len(whole), *rng.sample(range(len(whole)), rng.choice([1, 10, len(whole)]))})
    chunks = [whole[start:end] for start, end in pairwise(cuts)]
    assert read(watched(chunks, CHUNKS))[2].reply == Words().encode(whole)


def test_a_tokenizer_that_adds_a_space_adds_none_to_the_reply():
    class Spacing(Words):
        def encode(self, text):
            return super().encode(text and " " + text)

    assert read(watched(["at the cat sat"], CHUNKS), Spacing())[1] == ["at", " the", " cat", " sat"]


def test_the_template_gives_back_the_marks_of_reasoning_and_calls():
    reply = Message("assistant", " sat", " cat", (ToolCall("x"),))
    trace = watched([" cat", " sat", "x", "{}"], stop="eos", reply=reply)
    assert read(trace)[1] == ["<think>", " cat", "</think>", " sat", "<call>", "x", "<end>"]
    assert read(watched([" cat"], reply=Message("assistant", "", " cat")))[1] == ["<think>", " cat"]
    _, pieces, text = read(trace, Words(template=TEMPLATE.replace("m.reasoning_content %", "false %")))
    assert pieces[:2] == [" cat", " sat"] and "took the marks" in text.notes[-1]


@pytest.mark.parametrize("first", [" cat", " the cat"])
def test_an_answer_that_the_client_began_is_part_of_the_prompt(first):
    prompt, pieces, _ = read(watched([first, " sat"], after_prompt=(Message("assistant", " the"),)))
    assert (prompt, pieces) == ("<u> the cat<end><a> the", [" cat", " sat"])


@pytest.mark.parametrize(
    ("pieces", "size", "evidence"),
    [([" the"], 50_000, "269 and 50,000 tokens"), ([" the", " dog", " ran", " off"], 1, "no token “dog”")],
)
def test_another_family_shows_without_ids(pieces, size, evidence):
    with pytest.raises(BadInputError, match=evidence):
        read(watched(pieces, size=size))
