"""Traces that the releases wrote. Beside each are the `stats --json` and the CSV that its release made of it."""

import pytest

from draftscope.app.trace.file import load_trace, save_trace
from tests.compatibility.releases import (
    FIRST,
    assert_has_events,
    assert_has_table,
    in_every_release,
    label,
    limited_to,
    read_json,
    read_lines,
    read_table,
)

every_trace = pytest.mark.parametrize("path", in_every_release("traces/*.jsonl"), ids=label)


@every_trace
def test_it_has_the_same_statistics(printed, path):
    [now] = printed("stats", path)
    then = read_json(path.with_suffix(".json"))
    assert set(now.get("lacks", ())) >= set(then.pop("lacks", ()))
    if path == FIRST / "traces/sampled-tree.jsonl":
        then["hit_rate"] = 1.0  # what de692c0 gives, for which a rejected sibling of an accepted guess is no miss
    assert limited_to(now, then) == then


@every_trace
def test_it_gives_the_same_table(draftscope, path, tmp_path):
    draftscope("export", path, "--to", tmp_path / "run.csv")
    then = read_table(path.with_suffix(".csv"))
    if "guesses" in read_lines(path)[0].get("lacks", ()):
        then[1:] = [["", "", *row[2:]] for row in then[1:]]  # `round` and `position` counted this server's chunks
    assert_has_table(tmp_path / "run.csv", then)


@every_trace
def test_saved_again_it_has_every_field_of_every_event(path, tmp_path):
    save_trace(load_trace(path), tmp_path / "again.jsonl")
    assert_has_events(read_lines(tmp_path / "again.jsonl"), path)


def test_the_provisional_speed_of_format_1_stands_in_for_a_missing_plain_run():
    path = FIRST / "traces/provisional-only.jsonl"
    [speed] = [event["tokens_per_s"] for event in read_lines(path) if event["event"] == "provisional"]
    assert load_trace(path).plain_speed == pytest.approx(speed)
