import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from draftscope.app.analysis.no_guesses import longest_repeat
from draftscope.app.analysis.plain_run import is_plain, no_guess_remarks, replayed_lookup
from draftscope.app.library.remembering import memory_of
from draftscope.app.servers.chunks import Piece
from draftscope.app.servers.round_events import RoundWriter
from draftscope.app.servers.rounds import NEVER_TOLD, ServerRound
from draftscope.app.trace import events as e
from draftscope.app.trace.cursor import last_frame
from draftscope.app.trace.trace import Trace
from tests.traces import opening

WORDS = [f" {one}{other}" for one in "abcdefghij" for other in "abcdefghij"]


def watched(prompt, reply, lacks=(), drafted=0, engine="llama-server", **end):
    """As the relay records a reply: without the prompt's tokens, or any ids."""
    writer = RoundWriter()
    ids, stream = writer.number([Piece(prompt.encode())])
    for index, text in enumerate(reply):
        piece = Piece(text if isinstance(text, bytes) else text.encode())
        stream += writer.write(ServerRound([piece], 0.1, drafted if index else 0), True, 0)
    header = opening(prompt).header
    settings = replace(header.settings, server="http://localhost:8080", drafter="server")
    lacking = (*NEVER_TOLD, "prompt", "token ids", *lacks)
    header = replace(header, settings=settings, prompt_ids=ids, lacks=lacking, target=e.ModelInfo("model", engine))
    return Trace.of([header, *stream, e.End("eos", "", **end)])


@pytest.mark.parametrize(
    ("prompt", "reply", "why"),
    [
        (WORDS[:7], WORDS, "longest repeat has about 7 tokens"),
        (WORDS[:30], WORDS[:26] + WORDS[70:], "repeats offer fewer"),
        (WORDS, WORDS[:40], "speculation is probably off"),
    ],
)
def test_the_cause_goes_by_what_spec_default_needs(prompt, reply, why):
    assert why in no_guess_remarks(watched("".join(prompt), reply))[0]


@pytest.mark.parametrize(
    ("is_on", "prompt", "why"),
    [
        (True, WORDS[:7], "is on. --spec-default has to match 24"),
        (True, WORDS, "is on. Its drafter found nothing"),
        (False, WORDS, "is off. --spec-default would have guessed"),
    ],
)
def test_the_servers_own_word_on_its_speculation_comes_first(is_on, prompt, why):
    assert why in no_guess_remarks(watched("".join(prompt), WORDS, totals=e.EngineTotals(speculates=is_on)))[0]


def test_no_more_is_said_than_is_known():
    assert no_guess_remarks(watched("a", WORDS, drafted=2)) == []
    assert no_guess_remarks(watched("a", WORDS, ("guesses",))) == []
    guessed_wrong = e.EngineTotals(drafted=9, accepted=0)
    assert no_guess_remarks(watched("a", WORDS, ("guesses",), arrivals="singly", totals=guessed_wrong)) == []
    why, _ = no_guess_remarks(watched("a", WORDS, ("guesses",), engine="Ollama", arrivals="singly"))
    assert "no guess was accepted" in why
    assert "spec-default" not in why
    chunks = watched("a", WORDS, ("guesses", "tokens"), totals=e.EngineTotals(drafted=0, accepted=0))
    assert "can't be counted" in no_guess_remarks(chunks)[1]
    assert not is_plain(last_frame(chunks))


def test_the_gain_is_counted_without_the_memory_and_with_it():
    earlier = watched("Say it.", WORDS[50:] + WORDS[:42])  # so that its own ids differ
    gain = no_guess_remarks(watched("Again.", WORDS[:42]), memory_of([earlier]))[1]
    assert "saved none of the 41 passes, and 78% with a memory of 1 earlier run" in gain


def test_a_prompt_without_tokens_counts_as_the_real_lookup_did(recording):
    real = recording("spelling")
    trace = watched(real.header.settings.prompt, [real.pieces[token] for token in real.tokens])
    assert replayed_lookup(last_frame(trace)).rounds == pytest.approx(real.whole_rounds, abs=2)


@given(st.text(max_size=20), st.lists(st.binary(max_size=3), min_size=3, max_size=20))
def test_any_text_can_be_counted(prompt, reply):
    replay = replayed_lookup(last_frame(watched(prompt, reply)))
    assert 0 < replay.rounds <= replay.tokens == len(reply) - 1


@given(st.lists(st.integers(0, 2), max_size=9), st.lists(st.integers(0, 2), min_size=1, max_size=12))
def test_the_longest_repeat_is_the_longest_match_before_any_token(prompt, reply):
    text = prompt + reply
    lengths = [
        length
        for end in range(len(prompt) + 1, len(text))
        for earlier in range(end)
        for length in range(earlier + 1)
        if text[earlier - length : earlier] == text[end - length : end]
    ]
    assert longest_repeat(prompt, reply, 5) == min(5, max(lengths, default=0))
