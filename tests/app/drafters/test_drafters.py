import codecs

import pytest
from msgspec.structs import replace

from draftscope.app.analysis.narration import narrate
from draftscope.app.decoding.depth import Budget, Costs, FixedDepth
from draftscope.app.drafters.lookup import LookupDrafter
from draftscope.app.errors import BadInputError
from draftscope.app.trace.cursor import Frame
from tests import tiny
from tests.tiny import run, run_exactly


def looked_up(tokens, k=3):
    return [(node.token, node.source) for node in LookupDrafter().propose(tokens, Budget(FixedDepth(k), 99, ()))]


def test_lookup_copies_from_the_latest_longest_match():
    assert looked_up([1, 2, 3, 9, 1, 2, 4, 8, 2, 5, 1, 2]) == [(4, 6), (8, 7), (2, 8)]
    assert looked_up([7, 1, 2, 1]) == [(2, 2), (1, 3), (2, 2)]
    assert looked_up([1, 2, 3]) == []


def test_the_oracle_is_always_right_unless_told_not_to_be(engine, pair):
    settings = replace(pair, drafter="oracle", k=5, max_new_tokens=200)
    totals = run_exactly(engine, settings).totals[-1]
    assert totals.accepted == totals.drafted == 165
    assert run_exactly(engine, replace(settings, oracle_error=0.3)).totals[-1].hit_rate == pytest.approx(0.7, abs=0.1)
    assert run_exactly(engine, replace(settings, oracle_error=1.0)).totals[-1].accepted == 0
    with pytest.raises(BadInputError, match="temperature"):
        run(engine, replace(settings, temperature=0.5))


def test_blind_guesses_show_their_odds_and_automatic_k_makes_none(engine, pair, monkeypatch):
    trace = run_exactly(engine, replace(pair, drafter="blind"))
    assert "1 in 64" in narrate(Frame(trace, 2))
    assert trace.totals[-1].hit_rate < 0.15
    monkeypatch.setattr("draftscope.app.engine.assembly.measure_costs", lambda *_: Costs(0.0, [1.0, 1.05, 1.1, 1.15]))
    automatic = run_exactly(engine, replace(pair, drafter="blind", k="auto")).totals[-1]
    assert (automatic.rounds, automatic.drafted) == (39, 0)


@pytest.mark.parametrize("kernels", ["auto", "portable", "stock"])
def test_a_tree_is_exact_keeps_its_budget_and_beats_a_chain(engine, pair, kernels):
    settings = replace(pair, k=3, kernels=kernels, max_new_tokens=150)
    chain, tree = run_exactly(engine, settings), run_exactly(engine, replace(settings, branches=3, tree_nodes=9))
    assert tree.totals[-1].tokens_per_round > chain.totals[-1].tokens_per_round
    assert max(len(round_.guesses) for round_ in tree.rounds) == 9
    assert max(max(round_.depths, default=0) for round_ in tree.rounds) == 3


@pytest.mark.parametrize("drafter", ["model", "mtp"])
def test_a_tree_leaves_the_drafters_cache_as_a_chain_does(engine, pair, head, drafter):
    def first_guesses(**options):
        trace = run(engine, replace(pair, drafter=drafter, mtp_head=head, max_new_tokens=100, **options))
        return {
            totals.emitted: each.guesses[0].q
            for totals, each in zip(trace.totals, trace.rounds, strict=False)
            if each.guesses
        }

    chain, tree = first_guesses(k=1), first_guesses(k=4, branches=3)
    shared = sorted(chain.keys() & tree.keys())
    assert len(shared) > 8
    assert [tree[place] for place in shared] == pytest.approx([chain[place] for place in shared], abs=1e-4)


def test_different_tokenizers_are_refused_with_the_difference(engine, pair, tmp_path):
    other = tiny.save(tiny.random_model(), tmp_path / "other", tiny.LETTERS[::-1])
    target = tiny.save(tiny.random_model(), tmp_path / "SmolLM2-9B")
    with pytest.raises(
        BadInputError, match=r"different tokenizers.*id 0 is 'a' in one and '\+'.*SmolLM2-135M-Instruct fits"
    ):
        run(engine, replace(pair, target=target, draft_model=other))


@pytest.fixture
def custom(pair, tmp_path):
    def write(source):
        (tmp_path / "mine.py").write_bytes(source if isinstance(source, bytes) else source.encode())
        return replace(pair, drafter="custom", drafter_file=str(tmp_path / "mine.py"))

    return write


def test_a_custom_file_is_read_afresh_and_cut_to_k(engine, custom):
    for source, expected in (
        ("def draft(token_ids, k):\n    return [token_ids[0]] * 50", [19] * 4),
        ("def draft(token_ids, k, tokenizer):\n    token_ids.clear()\n    return tokenizer.encode('ab')", [0, 1]),
        (codecs.BOM_UTF16_LE + "def draft(token_ids, k):\r\n    return [k]\r\n".encode("utf-16-le"), [4]),
    ):
        assert [guess.token for guess in run_exactly(engine, custom(source)).rounds[0].guesses] == expected


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def draft(token_ids, k):\n    x = 1\n    return 1 / 0", r"mine.py, line 3: ZeroDivisionError"),
        ("\ndef draft(:", r"mine.py, line 2: SyntaxError"),
        ("import sys\nsys.exit(3)", r"mine.py, line 2: SystemExit"),
        ("def draft(token_ids, k): return [64]", r"mine.py, line 1: .*id 64, outside the vocabulary"),
        ("def draft(token_ids, k): return [-1]", r"id -1, outside"),
        ("def draft(token_ids, k): return 'ab'", r"mine.py, line 1: .*str, not a list"),
        ("def draft(token_ids, k): return [1.0]", r"holds a float"),
        ("def draft(): return []", r"mine.py: TypeError"),
        ("guess = 1", r"mine.py has no function draft"),
    ],
)
def test_a_custom_files_faults_are_named(engine, custom, source, message):
    with pytest.raises(BadInputError, match=message):
        run(engine, custom(source))
