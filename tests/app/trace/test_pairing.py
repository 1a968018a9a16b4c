import random
from itertools import pairwise

import pytest

from draftscope.app.servers.chunks import Piece
from draftscope.app.servers.round_events import RoundWriter
from draftscope.app.servers.rounds import NEVER_TOLD, ServerRound
from draftscope.app.settings.schema import Settings
from draftscope.app.trace.cursor import last_frame
from draftscope.app.trace.events import End, EngineTotals, Header, ModelInfo
from draftscope.app.trace.file import encode, parse
from draftscope.app.trace.headers import new_signature
from draftscope.app.trace.pairing import as_baseline
from draftscope.app.trace.trace import Trace


def chunked(texts, seconds, lacks=(), arrivals=None):
    """A server's run of chunks that each take so long. It counts a token for each letter."""
    writer = RoundWriter()
    prompt, pieces = writer.number([Piece(b"Hi")])
    lacks = (*NEVER_TOLD, "guesses", "token ids", "tokens", "token counts", *lacks)
    models = ModelInfo("m"), ModelInfo("not told")
    header = Header(*new_signature(), "a server", Settings(server="http://s"), *models, 1, prompt, lacks=lacks)
    rounds = [event for text in texts for event in writer.write(ServerRound([Piece(text.encode())], seconds), True, 0)]
    text = "".join(texts)
    totals = EngineTotals(len(text), timed_tokens=len(text) - 1, seconds=seconds * (len(texts) - 1))
    return Trace.of([header, *pieces, *rounds, End("length", text, totals=totals, arrivals=arrivals)])


def raced(plain, trace):
    return parse(encode(Trace.of([*trace.events, *as_baseline(plain, trace)])).decode(), "trace")


def cut(text, rng):
    cuts = [0, 1, *sorted(rng.choices(range(1, len(text)), k=8)), len(text)]  # some chunks are blank
    return [text[start:end] for start, end in pairwise(cuts)]


@pytest.mark.parametrize("seed", range(30, 55))
def test_the_verdict_is_on_the_text_however_it_was_cut(seed):
    rng = random.Random(seed)
    text = "".join(rng.choices("ab é", k=14))
    other = rng.choice([text, text, text[:-1], text + "a", text[:7] + "x" + text[8:]])
    trace = raced(chunked(cut(other, rng), 0.3), chunked(cut(text, rng), 0.1))
    assert trace.text_of(trace.baseline.token_ids) == other
    assert last_frame(trace).same_as_plain == (other == text)
    assert trace.baseline.prefill_s + sum(trace.baseline.seconds) == pytest.approx(10 * 0.3)


@pytest.mark.parametrize("plain", [["a", "b", "c", "d", "e"], ["a", "bcde"], ["a", "xy", "zz"]])
def test_the_speeds_are_of_tokens_and_not_of_chunks(plain):
    trace = raced(chunked(plain, 1.2 / (len(plain) - 1)), chunked(["a", "bc", "de"], 0.2))
    assert (trace.plain_speed, last_frame(trace).speed_up) == pytest.approx((4 / 1.2, 1.2 / 0.4))


def test_runs_whose_speeds_cannot_be_compared_give_no_baseline():
    trace = chunked(["a", "b", "c"], 0.1, arrivals="buffered")
    assert as_baseline(chunked(["a", "x", "y"], 0.1), trace)
    assert not as_baseline(chunked(["a", "b", "c"], 0.1, arrivals="buffered"), trace)
    assert not as_baseline(chunked(["a", "b", "c"], 0.0, lacks=["times"]), trace)
    assert not as_baseline(chunked(["abc"], 0.1), trace)
