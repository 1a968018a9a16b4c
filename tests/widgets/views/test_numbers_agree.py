"""No quantity has two values on a screen, in any bundled recording and at any cursor.

A screen here holds every view at once, which is more than a window can. It is read in full at the end of each round,
and at the first cursor of each kind. At the others, only the machine has new figures, so it is read beside the tiles.
"""

import html
import re
from dataclasses import replace
from itertools import takewhile

import pytest

from draftscope.app.analysis import diagnosis, race
from draftscope.app.analysis.break_even import ASPECT, GUESSES, HIT_RATE, break_even_facts
from draftscope.app.analysis.facts import facts_at
from draftscope.app.analysis.pass_cost import TOKENS, stop_for
from draftscope.app.analysis.scene import Scene
from draftscope.app.analysis.view_info import Shows
from draftscope.app.library.recordings import TITLES
from draftscope.app.trace.cursor import Frame, last_frame
from draftscope.app.trace.rounds import Phase
from draftscope.widgets.drawing.charts import AcceptanceChart, ThroughputChart
from draftscope.widgets.drawing.text_flow import TextFlow
from draftscope.widgets.views import headline
from draftscope.widgets.views.registry import VIEWS
from tests.widgets.views.figures_on_screen import (
    NUMBER,
    OF_THE_ROUND,
    OF_THE_RUN,
    Claim,
    Pane,
    contradictions,
    pane_of,
    transcribe,
)
from tests.widgets.views.reading import at

pytestmark = pytest.mark.usefixtures("qapp")

PLOTTED = ("charts", "acceptance", "throughput")  # by pyqtgraph, and not on a canvas
OF_OTHER_RUNS = ("five-ways",)
FORECASTS = ("users",)  # and Break-even's map. They change only from round to round, and have a test of their own
LEFT_OUT = (*PLOTTED, *OF_OTHER_RUNS, *FORECASTS)
PAINTED = [name for name, view in VIEWS.items() if view.shows is Shows.RUN and name not in LEFT_OUT]
SIZES = {"numbers": (290, 190), "code": (525, 420), "inspector": (290, 420)}
FACTS = {
    "speed-up": ("speed_up", "why_speed_up", "even_run_speed_up"),
    "modelled speed-up": ("even_speed_up",),
    "tokens a round": ("tokens_per_round",),
    "tokens/s": ("tokens_per_s",),
    "plain tokens/s": ("plain_tokens_per_s",),
    "acceptance rate": ("acceptance_rate",),
    "hit rate": ("hit_rate", "why_hit_rate", "even_hit_rate"),
    "break-even": ("why_break_even", "even_break_even"),
    "accepted": ("accepted",),
    "drafted": ("drafted",),
    "judged": ("judged",),
    "rounds": ("rounds",),
    "main loss": ("why_main_loss_share",),
}


class Screen:
    """All the views of a run, which keep their painters as a window's do."""

    def __init__(self):
        self._painters = {name: VIEWS[name].new_painter() for name in (*PAINTED, "race")}
        self._charts = {"acceptance rate": AcceptanceChart(), "tokens/s": ThroughputChart()}

    def read(self, name, scene):
        view = VIEWS[name]
        if name == "break-even":
            scene = replace(scene, values={**scene.values, ASPECT: "all"})
        canvas = transcribe(self._painters[name], scene, SIZES.get(name, (960, 290)))
        phrases = canvas.phrases() + ([view.caption(scene)] if view.caption else [])
        if name == "break-even":
            phrases = self._of_formula(canvas, phrases)
        return pane_of(phrases)

    @staticmethod
    def _of_formula(canvas, phrases):
        """Ties w to its value, and keeps the formula's last result, which counts the rounds that don't guess too."""
        line = "".join(each[0] for each in canvas.written)
        cost = re.search(rf"\+ ({NUMBER})\).*(w\(\d+\))", line)
        results = [phrase for phrase in phrases if re.fullmatch(rf"×{NUMBER} modelled", phrase)]
        if "an example" in line:
            return []
        return [phrase for phrase in phrases if phrase not in results] + [results[-1], f"{cost[2]} = {cost[1]}"]

    def read_charts(self, frame):
        claims = []
        for quantity, chart in self._charts.items():
            chart.show_frame(frame)
            claims += pane_of([html.unescape(chart.getPlotItem().titleLabel.text)]).claims
            claims += [Claim(quantity, end, 0, f"the chart's line at {end}") for end in chart.curve.yData[-1:]]
        return Pane(claims, set(), [])

    def read_facts(self, scene):
        facts = {**facts_at(scene.frame), **VIEWS["why"].facts.values(scene), **break_even_facts(scene)}
        claims = [
            Claim.written(quantity, figure[0], f"{{{name}}} is {facts[name]}")
            for quantity, names in FACTS.items()
            for name in names
            if "example" not in facts.get(name, "") and (figure := re.search(NUMBER, facts.get(name, "")))
        ]
        return Pane(claims, set(), [])

    def read_views(self, names, scene):
        return [self.read(name, scene) for name in names if VIEWS[name].suits(scene.frame.trace)]

    def read_all(self, scene):
        return [*self.read_views(PAINTED, scene), self.read_charts(scene.frame), self.read_facts(scene)]


def cursors(trace):
    frame = Frame(trace, 0)
    while True:
        yield frame
        if frame == (frame := frame.next_guess()):
            return


def kind_of(frame):
    """All that sets a cursor apart from those of other rounds, but for its figures."""
    verdicts = tuple(verdict.accepted for verdict in frame.landed_verdicts)
    return min(frame.round_index, 1), frame.at_end, frame.phase, frame.guess_number, frame.shown_guesses, verdicts


def screens(trace, screen):
    """Each cursor, with the panes that are read there."""
    seen = set()
    for frame in cursors(trace):
        scene, kind = Scene(frame), kind_of(frame)
        in_full = frame.phase == Phase.COMMIT or kind not in seen
        seen.add(kind)
        yield frame, screen.read_all(scene) if in_full else screen.read_views(("machine", "numbers"), scene)


def faults_of(trace, screen):
    """The contradictions at each cursor that has any."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TextFlow, "_resumed", lambda *_: [])  # the model's own text is slow to lay out, and isn't read
        found = [(frame, contradictions(panes)) for frame, panes in screens(trace, screen)]
    return {(frame.step, frame.guess_number): faults for frame, faults in found if faults}


@pytest.fixture(scope="module")
def screen(qapp):
    return Screen()


@pytest.mark.parametrize("name", TITLES)
def test_no_quantity_has_two_values_on_a_screen(recording, screen, name):
    assert faults_of(recording(name), screen) == {}


def race_pane(screen, trace):
    """The race at its finish. Its plain side's speed-up is 1, and its other figures are plain decoding's."""
    phrases = screen.read("race", Scene(last_frame(trace), racers=race.racers_of(trace))).phrases
    times = [phrase.partition("done in ")[2] for phrase in phrases if "done in" in phrase]
    speeds = [phrase for phrase in phrases if re.fullmatch(f"{NUMBER} tokens/s", phrase)]
    speed_up = next(phrase for phrase in phrases if re.fullmatch(f"×{NUMBER} speed-up", phrase))
    same_length = len(trace.tokens) == len(trace.baseline.token_ids)
    plain = [f"- - plain {speeds[1].split()[0]}", *([f"Plain {times[1]}"] if same_length else [])]
    return pane_of([speed_up, speeds[0], f"This run {times[0]}", *plain])


@pytest.mark.parametrize("name", TITLES)
def test_the_race_gives_the_figures_of_the_run_s_end(recording, screen, name):
    trace = recording(name)
    assert contradictions([*screen.read_all(Scene(last_frame(trace))), race_pane(screen, trace)]) == []


@pytest.mark.parametrize("name", ["sky", "losing", "sky-tree"])
@pytest.mark.parametrize("view", ["users", "break-even"])
def test_a_forecast_for_the_run_s_own_conditions_has_its_figures(recording, screen, name, view):
    for index in (1, 7):
        scene = Scene(at(recording(name), index, Phase.COMMIT))
        phrases = transcribe(VIEWS[view].new_painter(), scene).phrases()
        pane = pane_of(phrases)
        assert "modelled speed-up" in {claim.quantity for claim in pane.claims}
        assert contradictions([pane, *screen.read_all(scene)]) == []


@pytest.mark.parametrize("guesses", [1, 4, 8, 15, 47])
def test_the_formula_and_the_cost_of_a_pass_agree_at_any_width(recording, screen, guesses):
    scene = Scene(last_frame(recording("sky")), values={GUESSES: guesses, TOKENS: stop_for(guesses + 1)})
    panes = [screen.read(name, scene) for name in ("break-even", "pass-cost")]
    assert all(f"w({guesses + 1})" in {claim.quantity for claim in pane.claims} for pane in panes)
    assert contradictions(panes) == []


@pytest.mark.parametrize("name", ["sky", "losing", "lookup", "ways-lookup"])
@pytest.mark.parametrize("values", [{}, {GUESSES: 50}, {HIT_RATE: 33, GUESSES: 7}])
def test_the_formula_s_arithmetic_checks_as_it_is_written(recording, name, values):
    scene = Scene(last_frame(recording(name)), values=values)
    canvas = transcribe(VIEWS["break-even"].new_painter(), scene)
    line = "".join(each[0] for each in canvas.written)
    written = re.search(r"1 − (0\.\d\d)(\d+)\+11 − \1 *÷ *\(\2 · ([\d.]+) \+ ([\d.]+)\)", line)
    a, k, c, w = map(float, written.groups())
    quotients = re.findall(r"([\d.]+)tokens expected([\d.]+)passes of time÷×([\d.]+)modelled", line)
    assert quotients[0][:2] == (f"{(1 - a ** (k + 1)) / (1 - a):.2f}", f"{k * c + w:.2f}")
    assert all(f"{float(tokens) / float(cost):.2f}" == speed_up for tokens, cost, speed_up in quotients)


def test_each_quantity_is_found_in_two_places(recording, screen):
    """So that a new wording can't make the reader blind to one."""
    panes = screen.read_all(Scene(at(recording("sky"), 9, Phase.COMMIT)))
    places = {
        name: {
            (index, claim.words) for index, pane in enumerate(panes) for claim in pane.claims if claim.quantity == name
        }
        for name in (*OF_THE_RUN, *OF_THE_ROUND)
    }
    only_checked_against_others = {"time", "plain time", "plain pass time"}
    assert [name for name in places if len(places[name]) < 2 - (name in only_checked_against_others)] == []
    assert sum(pane.scopes == {"so far: rounds 1 to 10"} for pane in panes) >= 5


def test_reading_in_full_at_every_cursor_would_find_no_more_figures(recording, screen):
    def figures(panes):
        return {(claim.quantity, claim.value) for pane in panes for claim in pane.claims}

    trace = recording("spelling")
    first_rounds = takewhile(lambda each: each[0].round_index < 4, screens(trace, screen))
    read = [(frame, figures(panes)) for frame, panes in first_rounds]
    in_full = [figures(screen.read_all(Scene(frame))) for frame, _ in read]
    assert set().union(*in_full) == set().union(*(found for _, found in read))


def kinds(faults):
    return {fault.partition(":")[0] for found in faults.values() for fault in found}


def test_the_whole_run_s_speed_up_above_the_tokens_so_far_is_caught(recording, screen, monkeypatch):
    honest = headline.headline_figures
    monkeypatch.setattr(
        headline, "headline_figures", lambda frame: [honest(last_frame(frame.trace))[0], *honest(frame)[1:]]
    )
    assert {"two values of speed-up", "impossible"} <= kinds(faults_of(recording("spelling"), screen))


def test_a_tile_of_another_scope_is_caught(recording, screen, monkeypatch):
    monkeypatch.setattr(headline, "headline_frame", lambda frame: last_frame(frame.trace))
    assert {"two scopes", "two values of acceptance rate"} <= kinds(faults_of(recording("lookup"), screen))


def test_a_round_that_is_counted_before_its_last_verdict_lands_is_caught(recording, screen, monkeypatch):
    monkeypatch.setattr(headline, "headline_frame", lambda frame: replace(frame, fraction=1.0))
    faults = faults_of(recording("lookup"), screen)
    assert faults
    assert all(guess_number > 0 for _, guess_number in faults)


def test_a_second_break_even_is_caught(recording, screen, monkeypatch):
    second = property(lambda found: found.formula._replace(guess_cost=found.formula.guess_cost + 0.02).break_even)
    monkeypatch.setattr(diagnosis.Diagnosis, "break_even", second)
    assert kinds(faults_of(recording("lookup"), screen)) == {"two values of break-even"}


def test_a_hit_rate_that_is_the_acceptance_rate_is_caught(recording, screen, monkeypatch):
    monkeypatch.setattr(diagnosis.Diagnosis, "hit_rate", property(lambda found: found.totals.acceptance_rate))
    assert "two values of hit rate" in kinds(faults_of(recording("lookup"), screen))


def test_a_race_on_another_clock_is_caught(recording, screen, monkeypatch):
    trace = recording("sky")
    monkeypatch.setattr(race, "plain_tokens_per_s", lambda baseline: trace.plain_speed)
    found = contradictions([screen.read("why", Scene(last_frame(trace))), race_pane(screen, trace)])
    assert "two values of plain time" in kinds({"the finish": found})
