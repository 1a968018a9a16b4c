import itertools
import random

import pytest
from msgspec.structs import replace

from draftscope.app.analysis.intervals import paired_speed_up, student, unpaired_speed_up
from draftscope.app.analysis.label_comparison import Users, compare_labels, comparisons_of
from draftscope.app.analysis.label_words import notes, table, verdict
from draftscope.app.analysis.labelled import LabelledReply, checked_label, labelled_reply
from draftscope.app.analysis.text_kinds import main_kind
from draftscope.app.errors import BadInputError
from draftscope.app.servers.chunks import Chunk
from draftscope.app.servers.recognition import Identity
from draftscope.app.servers.recorder import ReplyRecorder, Subject
from draftscope.app.settings.schema import Settings
from draftscope.app.trace.events import Replayed
from draftscope.app.trace.trace import Trace
from tests.app.servers import fake
from tests.server_traces import KINDS, traced

_numbers = itertools.count()


def replies(label, speeds, kind="prose", model="m", prompts=None, tokens=100, **more):
    """A reply at each speed, each to a prompt of its own."""
    made = []
    for place, speed in enumerate(speeds):
        number = f"{next(_numbers):06}"
        prompt = prompts[place] if prompts else f"{kind} {place}"
        fields = {"tokens": (tokens, tokens / speed), "speculated": label != "off"} | more
        made.append(LabelledReply(number, label, number, model, prompt, kind, **fields))
    return made


def only(*groups):
    [comparison] = compare_labels(itertools.chain(*groups))
    return comparison


def test_the_verdict_goes_by_kind_and_the_label_without_guesses_is_the_baseline():
    comparison = only(
        replies("draft model", [14, 14.2, 13.8], "code"),
        replies("draft model", [9, 9.1, 8.9]),
        replies("off", [10] * 3, "code"),
        replies("off", [10] * 3),
    )
    assert verdict(comparison) == "With “draft model”, prose is 0.9 times as fast as with “off”, and code 1.4."
    assert [(row.kind, row.outcome) for row in comparison.rows] == [
        ("prose", "slower"),
        ("code", "faster"),
        ("all", "can't tell"),
    ]
    assert notes(comparison)[0] == "“off” is the baseline, since its replies showed no guesses."


def test_the_same_prompts_give_the_ratio_of_pooled_speeds_however_often_each_ran():
    before = replies("k 2", [10, 20, 40])
    after = replies("k 4", [20, 30, 44])
    pooled = (1 / 10 + 1 / 20 + 1 / 40) / (1 / 20 + 1 / 30 + 1 / 44)
    repeats = replies("k 4", [44] * 5, prompts=["prose 2"] * 5)
    stray = replies("k 4", [900], prompts=["another"])
    for extra in ([], repeats, stray, after):
        comparison = only(before, after, extra)
        [row] = comparison.rows
        assert (row.paired, row.speed_up, comparison.reason) == (True, pytest.approx(pooled), "earlier")


@pytest.mark.parametrize(
    ("speeds", "reason"), [([30, 31], "too few replies"), ([5, 20, 11], "vary more than the labels differ")]
)
def test_few_or_scattered_replies_give_no_verdict(speeds, reason):
    words = verdict(only(replies("off", [10] * 3), replies("on", speeds)))
    assert words.startswith("Can't tell whether “on” is faster than “off”") and reason in words


def test_numbers_of_users_are_never_pooled():
    alone = replies("off", [10] * 3), replies("on", [15, 15.1, 14.9], users=1.1)
    crowded = replies("off", [5] * 3, users=3.8), replies("on", [4, 4.1, 3.9], users=2.9)
    assert verdict(only(*alone, *crowded)) == (
        "With “on” and 1 user, prose is 1.5 times as fast as with “off”. With 3 to 4 users, prose is 0.8 times as fast."
    )
    assert "number of users in common" in verdict(only(alone[0], crowded[1]))
    assert [Users.of(users).most for users in (1, 1.3, 2.4, 4.4, 4.6, 9)] == [1, 2, 2, 4, 8, 16]


def test_different_mixes_of_text_are_not_compared_as_a_whole():
    def mixed(label, code, prose):
        speeds = {"code": [20] * code, "prose": [10] * prose}
        return [
            reply
            for kind, own in speeds.items()
            for reply in replies(label, own, kind, prompts=[f"{label} {kind} {n}" for n in range(len(own))])
        ]

    assert [row.kind for row in only(mixed("a", 3, 20), mixed("b", 20, 3)).rows] == ["prose", "code"]
    assert only(mixed("a", 3, 20), mixed("b", 4, 20)).rows[-1].kind == "all"


def test_what_would_distort_is_left_out_and_named():
    odd = [
        *replies("on", [500], finished=False),
        replace(replies("on", [1])[0], tokens=None),
        *replies("on", [500, 500], model="titles"),
    ]
    comparison = only(replies("off", [10] * 3), replies("on", [20] * 3), odd)
    assert comparison.rows[0].speed_up == pytest.approx(2)
    assert notes(comparison)[-1] == (
        "Left out: 1 reply unfinished, 1 reply without usable times and 2 replies of other models."
    )


def test_labels_with_no_model_in_common_are_compared_with_a_warning():
    comparison = only(replies("off", [10] * 3, model="big"), replies("on", [20] * 3, model="small"))
    assert "“on” on another model" in verdict(comparison)
    assert "The models differ, big and small" in notes(comparison)[1]


def test_each_of_many_labels_meets_the_baseline_of_its_own_model():
    groups = [("k 2", "a"), ("off", "a"), ("k 4", "a"), ("k 2", "b"), ("k 8", "b")]
    made = [replies(label, [10] * 3, model=model) for label, model in groups]
    comparisons = compare_labels(itertools.chain(*made))
    assert [(each.baseline, each.other.label) for each in comparisons] == [
        (("k 2", "b"), "k 8"),
        (("off", "a"), "k 4"),
        (("off", "a"), "k 2"),
    ]
    assert comparisons_of(made[0], comparisons) == comparisons[1:]


def test_without_counts_of_tokens_both_labels_go_by_characters():
    counted = replies("off", [10] * 3, characters=(400, 10))
    uncounted = [replace(each, tokens=None, characters=(400, 5)) for each in replies("on", [1] * 3)]
    comparison = only(counted, uncounted)
    assert table(comparison)[1][2:5] == ["40.0 chars/s", "80.0 chars/s", "×2.00"]
    assert any("characters a second" in note for note in notes(comparison))


@pytest.mark.parametrize("count", [3, 12])
@pytest.mark.parametrize("paired", [True, False])
def test_the_intervals_hold_the_true_speed_up_19_times_in_20(paired, count):
    rng = random.Random(count)

    def runs(speed, lengths):
        return [(length, length / speed * rng.lognormvariate(0, 0.2)) for length in lengths]

    def holds():
        lengths = [rng.randint(20, 400) for _ in range(3 * count)]
        before = runs(10, lengths[:count])
        if paired:
            speed_up = paired_speed_up(before, runs(14, lengths[:count]))
        else:
            speed_up = unpaired_speed_up(before, runs(14, lengths[count:]))
        return speed_up.low <= 1.4 <= speed_up.high

    assert 0.92 <= sum(holds() for _ in range(1000)) / 1000 <= 0.98


def test_students_quantiles_match_the_tables():
    assert [student(freedom) for freedom in (1, 2, 3, 30)] == pytest.approx([12.706, 4.303, 3.182, 2.042], rel=2e-3)


def with_label(trace, **more):
    trace.header = replace(trace.header, label="off", **more)
    return labelled_reply(trace)


@pytest.mark.parametrize(
    ("kind", "tokens", "characters"),
    [("counted chunks", (40, 1), (160, 1)), ("uncounted", None, (160, 1)), ("text alone", None, None)],
)
def test_a_reply_is_timed_after_its_first_chunk(kind, tokens, characters):
    reply = with_label(KINDS[kind]())
    assert (reply.tokens, reply.characters) == (pytest.approx(tokens), pytest.approx(characters))


@pytest.mark.parametrize(("batch", "speed"), [(3, 50), (20, 50), (60, None)])
def test_a_buffer_does_not_make_a_reply_look_faster(batch, speed):
    recorder = ReplyRecorder(Subject(Settings(server="http://localhost:8080"), Identity(), label="off"))
    chunks = [Chunk((1 + place // batch) * batch / 10 + place / 20000, "word ") for place in range(60)]
    events = [event for chunk in chunks for event in recorder.feed(chunk)]
    timed = labelled_reply(Trace.of([*events, *recorder.finish()])).characters
    assert (timed and round(timed[0] / timed[1])) == speed


def test_a_replay_is_no_reply():
    assert with_label(KINDS["rounds"](), replayed=Replayed("other")) is None


@pytest.mark.parametrize(
    ("parts", "kind"),
    [
        ([{"content": "Here:\n```py\nprint(sum(range(100)))\n```"}], "code"),
        ([{"content": "Air scatters blue light more than red, as this shows:\n```\nx\n```"}], "prose"),
        ([{"reasoning_content": "Let me think about this for long."}, {"content": "Blue."}], "thinking"),
        ([{"content": "Why is the sky blue?"}], "copied"),
    ],
)
def test_a_reply_has_the_kind_of_most_of_its_text(parts, kind):
    chunks = [*({"choices": [{"delta": part}]} for part in parts), fake.delta(finish="stop")]
    assert main_kind(traced(list(map(fake.event, chunks)))) == kind


def test_a_label_is_one_short_harmless_line():
    assert checked_label(" draft\n model\x1b\udcff ") == "draft model‹U+001B›‹FF›"
    with pytest.raises(BadInputError, match="up to 40 characters"):
        checked_label("x" * 41)
