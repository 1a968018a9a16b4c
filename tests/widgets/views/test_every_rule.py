"""What the pictures and their sentences say under each rule. None may claim what its rule didn't do."""

import csv
import json
import re
from functools import cache

import pytest
from msgspec.structs import replace

from draftscope.app.analysis.explanation import explain
from draftscope.app.analysis.narration import narrate
from draftscope.app.analysis.race import lane_of
from draftscope.app.analysis.scene import Scene
from draftscope.app.analysis.summary import sameness, summarize
from draftscope.app.analysis.verdicts import passed, trial_of
from draftscope.app.analysis.view_info import Shows
from draftscope.app.engine.engine import Engine
from draftscope.app.exports.page import replay_data
from draftscope.app.exports.table import token_table
from draftscope.app.rules.registry import RULES
from draftscope.app.trace.cursor import Frame, last_frame
from draftscope.app.trace.rounds import Phase, TokenRef
from draftscope.app.trace.trace import Trace
from draftscope.widgets.exports.arrangement import ViewGroup
from draftscope.widgets.views.headline import sameness_badge
from draftscope.widgets.views.legend import paint_legend
from draftscope.widgets.views.registry import VIEWS
from draftscope.widgets.views.view import paint_picture
from tests import tiny
from tests.widgets.views.figures_on_screen import transcribe
from tests.widgets.views.reading import SIZES, at, read
from tests.widgets.views.recorded_loops import ROUNDS, recorded

pytestmark = pytest.mark.usefixtures("qapp")

BUNDLED = [name for name, rule in RULES.items() if not rule.runs_user_code]
OF_RULES = ["machine", "code", "inspector", "same-output", "prefixes", "numbers", "be-the-drafter"]
SAMENESS = "same distribution|same (text )?as plain|never changes|unharmed|follows the target|fill exactly"
GATE = r"min\(1|p/q|residual|what is left"
FALSE_OF = {
    "rejection": "changes the output(?!\\.)|lenien|noise",
    "lenient": SAMENESS,
    "argmax": f"{GATE}|draw went",
    "match": f"{GATE}|draw went",
    "shared-noise": f"{GATE}|draw went|random number",
    "block": "one by one|never judged|lenien",
}
LOOPS = {
    "greedy": {},
    "sampled": {"temperature": 1.0, "seconds": 0.01},
    "temperature untold": {"temperature": None},
    "no probabilities": {"odds": False},
    "failed": {"temperature": 1.0, "checked": "failed"},
}


@pytest.fixture(scope="module")
def run_of(pair):
    engine = Engine()

    @cache
    def run(rule, **values):
        chosen = {
            "rule": rule,
            "temperature": 0.5,
            "seed": 1,
            "k": 4,
            "max_new_tokens": 30,
            "kernels": "stock",
            **values,
        }
        return tiny.run(engine, pair.with_values(chosen), baseline=True)

    return run


def words(name, scene):
    view = VIEWS[name]
    canvas = transcribe(lambda *place: paint_picture(view, view.new_painter(), *place), scene)
    said = [] if view.lacking(scene.frame.trace) else [say(scene) for say in (view.caption, view.describe) if say]
    return [*(text for text, *_ in canvas.written), *(tip for _, tip in canvas.tips), *said]


def rests(trace, rounds=None):
    frame = Frame(trace, 0)
    while frame.round_index < (rounds or trace.whole_rounds):
        yield frame
        if frame.at_end:
            return
        frame = frame.next_guess()
    yield last_frame(trace)


def sentences(trace):
    refs = [
        TokenRef(index, kind, slot)
        for index, round_ in enumerate(trace.rounds)
        for kind, count in (("guess", len(round_.guesses)), ("output", len(round_.guesses) + 1))
        for slot in range(count)
    ]
    explained = [explain(last_frame(trace), ref) for ref in refs]
    said = [*map(narrate, rests(trace)), *(text for each in explained for text in (each.rule, each.exact))]
    return [*said, sameness(trace), json.dumps(replay_data(trace), ensure_ascii=False)]


def claims(pattern, texts):
    """Each text's first match, with the words around it."""
    matches = (re.search(pattern, text, re.I) for text in set(texts))
    return {found.string[max(0, found.start() - 50) : found.end() + 30] for found in matches if found}


def judged(trace, wanted):
    """The cursor after the first verdict that is as wanted."""
    for index, round_ in enumerate(trace.rounds):
        for turn, verdict in enumerate(round_.judged.verdicts):
            if wanted(round_, verdict):
                return at(trace, index, Phase.JUDGE).after_guess(turn + 1)
    raise AssertionError("The run has no such verdict.")


@pytest.mark.parametrize("rule", BUNDLED)
def test_no_view_claims_what_the_rule_did_not_do(run_of, rule):
    trace = run_of(rule)
    verdicts = [judged(trace, lambda _, verdict, fate=fate: verdict.accepted == fate) for fate in (True, False)]
    frames = [*verdicts, *(Frame(trace, each.step) for each in verdicts), last_frame(trace)]
    scenes = [Scene(frame, values={"draws": 1000}) for frame in frames]
    said = [*sentences(trace), *(text for scene in scenes for name in OF_RULES for text in words(name, scene))]
    assert claims(f"server|{FALSE_OF[rule]}", said) == set()
    assert summarize(trace)["lossless"] is RULES[rule].lossless
    for frame in frames[:4]:
        assert [fault for size in SIZES[:2] for fault in read("machine", frame, size).faults()] == []


@pytest.mark.parametrize("rule", ["argmax", "shared-noise", "lenient"])
def test_the_verdicts_on_a_tree_are_explained(run_of, rule):
    trace = run_of(rule, branches=2, max_new_tokens=12)
    assert any(round_.is_tree for round_ in trace.rounds)
    frames = [frame for frame in rests(trace, 2) if frame.phase == Phase.JUDGE]
    said = [
        *sentences(trace),
        *(text for frame in frames for name in OF_RULES[:4] for text in words(name, Scene(frame))),
    ]
    assert claims(f"server|{FALSE_OF[rule]}", said) == set()


def test_a_guess_that_a_later_one_saves_is_shown_to_fail_and_be_saved(run_of):
    trace = run_of("block", max_new_tokens=60)
    frame = judged(
        trace, lambda round_, verdict: verdict.accepted and not passed(round_.judged.prefixes[verdict.guess])
    )
    machine = words("machine", Scene(frame))
    tests = [text for text in machine if text in ("passes", "fails")]
    assert tests == ["passes" if passed(prefix) else "fails" for prefix in frame.round.judged.prefixes]
    assert claims("saved", machine)
    assert claims("failed. But guesses 1 to . passed", words("inspector", Scene(frame)))
    assert claims("is False .*will save it", words("code", Scene(frame)))


def test_a_guess_that_only_lenience_keeps_is_said_to_be(run_of):
    frame = judged(run_of("lenient"), lambda round_, verdict: trial_of(round_, verdict).owed_to_lenience)
    assert claims("Only the lenience", words("inspector", Scene(frame)))
    assert claims("2 × p/q", words("machine", Scene(frame)))


def test_a_changed_output_is_marked_on_every_export(run_of):
    trace = run_of("lenient")
    mark = "The lenient rule changes the output"
    scene = Scene(last_frame(trace), racers=(lane_of(run_of("rejection")), lane_of(trace)))
    alone = [[name] for name, view in VIEWS.items() if view.shows is not Shows.RESULT and name != "five-ways"]
    for views in [*alone, ["text", "numbers", "machine"]]:
        written = [text for text, *_ in transcribe(ViewGroup(views), scene, (1280, 720)).written]
        assert mark in written or "Changes the output" in written, views
    assert replay_data(trace)["warning"] == mark
    rows = csv.DictReader(token_table(trace).decode("utf-8-sig").splitlines())
    assert {(row["rule"], row["lossless"]) for row in rows} == {("lenient", "False")}


def test_lenience_changes_nothing_at_temperature_zero(run_of):
    trace = run_of("lenient", temperature=0.0, max_new_tokens=8)
    assert (summarize(trace)["lossless"], sameness_badge(last_frame(trace))) == (True, "same as plain: yes ✓")
    assert claims("changes the output", [*sentences(trace), *trace.header.notes]) == set()


def test_shared_noise_is_held_to_the_plain_text(run_of):
    trace = run_of("shared-noise")
    assert sameness_badge(last_frame(trace)) == "same text as plain: yes ✓"
    assert summarize(trace)["baseline"]["same_output"] is True
    other = replace(trace.baseline, token_ids=trace.tokens[::-1])
    parted = Trace.of(other if event is trace.baseline else event for event in trace.events)
    assert sameness_badge(last_frame(parted)) == "same text as plain: no ✗"
    assert "doesn't hold the noise" in sameness(parted)


@pytest.mark.parametrize("kind", LOOPS)
def test_a_recorded_loop_is_drawn_without_a_false_claim(kind):
    trace = recorded(**LOOPS[kind])
    of_runs = [name for name, view in VIEWS.items() if view.shows is Shows.RUN and name != "five-ways"]
    said = sentences(trace)
    for frame in rests(trace):
        names = OF_RULES if frame.phase == Phase.JUDGE and frame.settled else ["machine", "inspector"]
        names = of_runs if frame.step in (1, 3) or frame.at_end else names
        said += [text for name in names for text in words(name, Scene(frame))]
    said += [tip for _, tip in transcribe(paint_legend, Scene(last_frame(trace))).tips]
    false = f"server|{SAMENESS}|{GATE}|own favourite|target.s own|target wanted|ends the text|text ends|target forgets"
    assert claims(false, said) == set()
    assert summarize(trace)["lossless"] is (False if kind == "failed" else None)
    if kind == "no probabilities":
        assert claims("(is the target's|its) favourite(?! isn't known)", said) == set()


@pytest.mark.parametrize(
    ("round_", "kind", "slot", "said"),
    [
        ("kept against the favourite", "guess", 0, "accepted this guess. It is the target's favourite, at 60%."),
        ("kept against the favourite", "guess", 1, "The target gives it 30%. Its favourite is “cat”, at 60%."),
        ("kept though impossible", "guess", 0, "accepted this guess. The target gives it no chance at all."),
        ("favourite rejected", "guess", 0, "rejected this guess. It is the target's favourite"),
        ("favourite rejected", "output", 0, "wrote this token. The target gives it 10%. Its favourite is “cat”"),
        ("no token of its own", "output", 1, "took no token from here"),
    ],
)
def test_a_loops_token_is_set_against_the_targets_real_favourite(round_, kind, slot, said):
    assert said in explain(last_frame(recorded()), TokenRef(list(ROUNDS).index(round_), kind, slot)).rule


def test_a_greedy_loop_is_drawn_as_greedy_checking_only_where_it_was_that():
    trace = recorded()
    shown = {name: read("machine", at(trace, index, Phase.JUDGE)).texts for index, name in enumerate(ROUNDS)}
    departed = [name for name, texts in shown.items() if "favourite" in texts]
    assert departed == ["kept against the favourite", "kept though impossible", "favourite rejected"]
    assert "7 of 11 tokens the same" in read("same-output", last_frame(trace)).texts


def test_a_first_round_without_a_first_token_starts_from_the_prompt():
    frame = at(recorded(), 0, Phase.VERIFY)
    assert TokenRef(-1, "prompt", 1) in [ref for _, ref in read("machine", frame).targets]
    assert "takes the whole prompt and 2 guesses" in narrate(frame)
    assert replay_data(frame.trace)["first"] == ""
    assert len(lane_of(frame.trace).times) == len(frame.trace.tokens)


@pytest.mark.parametrize(
    ("checked", "badge"),
    [
        ("exact", "same distribution: checked ✓"),
        ("sampled", "no bias seen, but not proven"),
        ("unchecked", "unchecked: output may differ"),
        ("failed", "mine.py changes the output"),
    ],
)
def test_only_the_exact_check_earns_a_users_rule_the_same_distribution(checked, badge):
    assert sameness_badge(last_frame(recorded(1.0, checked=checked))) == badge


def test_the_inspector_shows_the_end_of_what_a_drafter_printed():
    frame = at(recorded(printed="".join(f"<b>line {number}\n" for number in range(30))), 1, Phase.JUDGE)
    picture = read("inspector", frame, (300, 400, 15))
    assert "<b>line 29" in picture.texts
    assert picture.faults() == []
