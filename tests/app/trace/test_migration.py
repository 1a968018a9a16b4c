import pytest
from msgspec.structs import replace

from draftscope.app.analysis.summary import summarize
from draftscope.app.results import bundled_result
from draftscope.app.trace import events
from draftscope.app.trace.file import encode, load_header, parse
from draftscope.app.trace.migration import PROVISIONAL_NOTE
from draftscope.app.trace.trace import Trace
from tests.timed_traces import chain, retimed

PROVISIONAL = '{"event":"provisional","tokens_per_s":8}'


def stored(trace, *lines, **header):
    first, *rest = encode(Trace.of([replace(trace.header, **header), *trace.events[1:]])).decode().splitlines()
    return "\n".join([first, *lines, *rest])


def test_a_provisional_speed_is_kept_with_a_note_and_survives_saving():
    trace = parse(stored(retimed(chain(4, 0), plain_s=None), PROVISIONAL, version=1), "old")
    assert [trace.plain_speed_after(rounds) for rounds in range(3)] == [8, 8, 8]
    assert trace.header.target.notes == (PROVISIONAL_NOTE,)
    assert summarize(trace)["speed_up"] is None
    assert trace.header.version == events.FORMAT_VERSION
    assert parse(encode(trace).decode(), "saved").events == trace.events


def test_a_whole_plain_run_supersedes_a_provisional_speed():
    run = retimed(chain(4, 0), plain_s=0.1)
    assert parse(stored(run, PROVISIONAL, version=1), "old").events == run.events


@pytest.mark.parametrize("differs", [None, "machine", "target", "version", "settings"])
def test_format_1_gets_the_lab_s_widths_only_for_their_own_target_and_machine(differs):
    lab, run = bundled_result("width"), chain(4, 0, 2)
    header = {"machine": lab.machine, "target": events.ModelInfo(lab.target), "version": 1}
    others = {
        "machine": "another",
        "target": events.ModelInfo("another"),
        "version": 2,
        "settings": replace(run.header.settings, kernels="portable"),
    }
    if differs:
        assert parse(stored(run, **header | {differs: others[differs]}), "old").widths is None
    else:
        costs = dict(zip(lab.series[0].x, lab.series[0].y, strict=True))
        assert parse(stored(run, **header), "old").widths == events.Widths(costs, from_lab=True)


@pytest.mark.parametrize(("version", "added"), [(2, ("tokens", "token counts")), (3, ())])
def test_uncounted_chunks_are_named_in_the_header(tmp_path, version, added):
    lacks = ("guesses", "token ids")
    text = stored(chain(0, 0, guesses=0), version=version, lacks=lacks)
    (tmp_path / "old.jsonl").write_text(text)
    assert parse(text, "old").header.lacks == load_header(tmp_path / "old.jsonl").lacks == lacks + added
