import pytest
from msgspec.structs import replace

from draftscope.app.cli.report import print_summary
from draftscope.app.trace.events import Drafted
from draftscope.app.trace.trace import Trace
from tests.traces import add_round, finish, opening


@pytest.mark.parametrize(("guesses", "told"), [(([1], [], []), True), (([], [1], []), False), (([], [], [1]), False)])
def test_the_summary_says_why_a_draft_model_stopped_only_if_it_stayed_stopped(capsys, guesses, told):
    trace = opening()
    for each in guesses:
        add_round(trace, each, 0, 3)
    events = [replace(each, note="no room") if isinstance(each, Drafted) else each for each in finish(trace).events]
    print_summary(Trace.of(events))
    assert ("Guessing stopped: no room." in capsys.readouterr().out) == told
