import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

import draftscope
from draftscope.app.cli.dispatch import execute
from draftscope.app.decoding.depth import Budget, FixedDepth
from draftscope.app.drafters.lookup import LookupDrafter
from draftscope.app.drafters.memory import MemoryDrafter, Passage
from draftscope.app.drafters.remembered import MOST_TOKENS, Remembered
from draftscope.app.library.remembering import memory_of
from draftscope.app.trace.events import Parent, Replayed
from draftscope.app.trace.trace import Trace
from tests import tiny
from tests.traces import finish, opening

texts = st.lists(st.integers(0, 2), min_size=1, max_size=14)


def remembering(*runs):
    passages = [
        Passage(Remembered(str(n), "", {}, frozenset(), [], []), run[:2], run[2:]) for n, run in enumerate(runs)
    ]
    return MemoryDrafter(passages, lambda token: str(token).encode())


def guesses(drafter, tokens):
    return drafter.propose(tokens, Budget(FixedDepth(3), 99, ()))


def matches(text, within):
    """Each place that something follows, with the length of its match."""
    for place in range(1, len(within)):
        lengths = range(min(place, len(text)) + 1)
        yield max(n for n in lengths if within[place - n : place] == text[len(text) - n :]), place


@given(st.lists(texts, max_size=3), texts)
def test_it_copies_the_latest_longest_match_unless_the_text_has_one_as_long(runs, whole):
    drafter, lookup = remembering(*runs), LookupDrafter()
    for text in (whole[:end] for end in range(1, len(whole) + 1)):
        found = [(length, n, place) for n, run in enumerate(runs) for length, place in matches(text, run)]
        length, number, place = max(found, default=(0, 0, 0))
        ours, own = guesses(drafter, text), guesses(lookup, text)
        if length > max([1, *(length for length, _ in matches(text, text))]):
            assert [node.token for node in ours] == runs[number][place : place + 3]
            recalled = drafter.recalled
            assert (recalled.run_id, recalled.part) == (str(number), "prompt" if place < 2 else "reply")
            assert recalled.before == "".join(map(str, text[-min(length, 6) :]))
        else:
            assert (ours, drafter.recalled) == (own, None)


def test_what_lies_beyond_the_latest_tokens_is_forgotten():
    for filler, expected in ((MOST_TOKENS - 3, [9]), (MOST_TOKENS, [])):
        assert [node.token for node in guesses(remembering([7, 8, 9], [1] * filler), [7, 8])] == expected


def test_a_repeat_is_guessed_whole_and_any_output_is_the_targets(engine, pair):
    settings = replace(pair, drafter="memory")
    first = tiny.run_exactly(engine, settings)
    lookup = tiny.run(engine, replace(pair, drafter="lookup"))
    assert [each.guesses for each in first.rounds] == [each.guesses for each in lookup.rounds]
    memory = memory_of([first])
    again = tiny.run(engine, settings, memory=memory)
    assert again.tokens == first.tokens
    assert again.totals[-1].accepted == again.totals[-1].drafted > first.totals[-1].accepted
    assert {each.drafted.recalled.run_id for each in again.rounds if each.guesses} == {first.header.run_id}
    for k, prompt in enumerate((pair.prompt[1:], pair.prompt[:-1], first.text[:9]), 1):
        other = replace(settings, prompt=prompt, k=k)
        trace = tiny.run(engine, other, memory=memory)
        assert trace.tokens == tiny.plain_generate(other, trace.header.prompt_ids)
    assert tiny.run(engine, settings).totals[-1].accepted == first.totals[-1].accepted  # the engine keeps nothing


def test_a_run_of_another_tokenizer_is_tokenized_again(engine, pair):
    settings = replace(pair, drafter="memory")
    first = tiny.run(engine, settings)
    pieces = {token + 5: piece for token, piece in first.pieces.items()}
    foreign = Remembered("id", "", pieces, frozenset(), pair.prompt, [token + 5 for token in first.tokens])
    again = tiny.run(engine, settings, memory=(foreign,))
    assert again.tokens == first.tokens
    assert again.totals[-1].acceptance_rate > 0.9


def made(run_id, second, **changes):
    header, *rest = finish(opening()).events
    return Trace.of([replace(header, run_id=run_id, created=f"2030-01-01T00:00:0{second}", **changes), *rest])


def test_a_replay_or_a_branch_remembers_only_what_came_before_its_original():
    runs = [made("late", 3), made("a", 1), made("b", 1), made("c", 1), made("branch", 4, parent=Parent("b", 1))]
    runs += [made("replay", 5, replayed=Replayed("c")), opening()]

    def ids(before=None):
        return [run.run_id for run in memory_of(runs, before and before.header)]

    assert ids() == ["a", "b", "c", "late", "branch"]
    assert ids(runs[2]) == ids(runs[4]) == ["a"]
    assert ids(runs[5]) == ["a", "b"]
    assert ids(made("elsewhere", 3)) == ["a", "b", "c"]


def test_a_command_remembers_its_samples_and_the_traces_that_it_is_given(pair, tmp_path, capsys):
    def rates(*flags):
        common = ["--target", pair.target, "--prompt", pair.prompt, "--raw", "--max-new-tokens", "20", "--json"]
        assert execute(["run", *common, *flags], None, None) == 0
        return [json.loads(line)["acceptance_rate"] for line in capsys.readouterr().out.splitlines()]

    first, second = rates("--drafter", "memory", "--samples", "2", "--out", str(tmp_path / "run.jsonl"))
    assert (first or 0) < second == 1
    (tmp_path / "notes.txt").write_text("no trace")
    assert rates("--remember", str(tmp_path)) == [1]
    earlier = draftscope.load(tmp_path / "run-0.jsonl")
    run = draftscope.run(pair.prompt, target=pair.target, raw=True, max_new_tokens=20, remember=earlier, progress=False)
    assert run.stats["acceptance_rate"] == 1


@pytest.mark.parametrize(("name", "cause"), [("", "no trace in"), ("missing.jsonl", "missing.jsonl")])
def test_nothing_to_remember_is_refused(pair, tmp_path, capsys, name, cause):
    assert execute(["run", "--target", pair.target, "--remember", str(tmp_path / name)], None, None) == 2
    assert cause in capsys.readouterr().err
