from msgspec.structs import replace

from draftscope.app.analysis.plain_run import is_plain, replayed_likely, replayed_lookup, sureness
from draftscope.app.analysis.tree_layout import plain_nodes
from draftscope.app.trace import events as e
from draftscope.app.trace.cursor import Frame, last_frame, step_of
from draftscope.app.trace.rounds import Phase
from draftscope.app.trace.trace import Trace
from tests.timed_traces import retimed
from tests.traces import add_round, finish, opening


def plain_run(tokens):
    trace = opening()
    for token in tokens:
        add_round(trace, [], 0, token)
    return retimed(finish(trace), drafter="none")


def test_the_replayed_lookup_scores_what_a_real_one_did_on_the_same_text(recording):
    real = recording("spelling")
    header = replace(real.header, settings=real.header.settings.without_guesses())
    trace = Trace.of([header, *(each for each in real.events if isinstance(each, e.Pieces)), real.prefill])
    for token in real.tokens[1:]:
        add_round(trace, [], 0, token)
    replay, totals = replayed_lookup(last_frame(trace)), last_frame(real).totals
    assert (replay.tokens, replay.rounds) == (totals.emitted, totals.rounds)
    # The real run's last round was cut short by the length limit.
    for ours, theirs in zip(replay.by_depth, totals.by_depth, strict=True):
        assert 0 <= theirs.accepted - ours.accepted <= 1 < ours.accepted


def test_the_replay_at_a_step_is_the_same_whatever_was_asked_before():
    tokens = [2, 3, 4, 2, 3, 4, 2, 3, 7, 2, 3, 4, 2, 3, 4, 2]
    trace = plain_run(tokens)
    backwards = [replayed_lookup(Frame(trace, step_of(index, Phase.COMMIT))) for index in reversed(range(len(tokens)))]
    assert backwards[::-1] == [replayed_lookup(last_frame(plain_run(tokens[: end + 1]))) for end in range(len(tokens))]
    assert backwards[0].rounds < len(tokens)


def test_tokens_are_sorted_by_the_chance_that_the_target_gave_them():
    frame = last_frame(plain_run([2] * 10))
    assert sureness(frame) == {"sure": 0, "likely": 10, "open": 0}
    assert [each.accepted for each in replayed_likely(frame).by_depth] == [2, 2, 2, 2]


def test_a_run_that_guesses_or_hides_its_prompt_is_not_replayed(recording):
    assert is_plain(last_frame(recording("sky-plain")))
    assert not is_plain(last_frame(recording("sky")))
    assert not is_plain(last_frame(retimed(plain_run([2, 3]), lacks=("prompt",), drafter="none")))


def test_the_tree_of_a_plain_run_is_its_text_with_the_target_s_runners_up(recording):
    trace = recording("sky-plain")
    nodes = plain_nodes(Frame(trace, step_of(9, Phase.JUDGE)), passes=3)
    assert [node.chip.ref for node in nodes if node.chip] == [trace.locate(position) for position in range(7, 11)]
    last = [node.q for node in nodes if node.depth == 3]
    assert last == trace.rounds[9].verified.outputs[0].p[:4]
