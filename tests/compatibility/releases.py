"""The data of each release, and ways to compare it with what the program gives today."""

import csv
import io
import json
from pathlib import Path

import msgspec

FIRST = Path(__file__).parents[1] / "data" / "release-18d54a7"
SECOND = FIRST.with_name("release-de692c0")
RELEASES = (FIRST, SECOND)
TIMED = ("tokens_per_s", "prefill_s", "speed_up", "baseline")  # the fields of a run that differ each time

_JSON_TYPES = {bool: "boolean", int: "number", float: "number", str: "string", list: "array", dict: "object"}


def read_json(path):
    return json.loads(path.read_bytes())


def read_lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def read_table(path):
    return list(csv.reader(io.StringIO(path.read_bytes().decode("utf-8-sig"), newline="")))


def as_json(value):
    return json.loads(msgspec.json.encode(value))


def in_every_release(pattern):
    return [path for release in RELEASES for path in sorted(release.glob(pattern))]


def label(path):
    return path.relative_to(FIRST.parent).as_posix().removeprefix("release-")


def limited_to(now, then):
    """`now` without the fields that `then` lacks, at any depth, since a later version may add some."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {name: limited_to(now[name], then[name]) for name in then if name in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return [limited_to(*pair) for pair in zip(now, then, strict=True)]
    return now


def assert_has_events(now, path):
    """Of each kind, `now` has the events of this trace file, with all of their fields."""
    header, *stored = read_lines(path)
    del header["version"]
    assert set(now[0].get("lacks", ())) >= set(header.pop("lacks", ()))  # a later format has more names for them
    stored.append(header)
    for kind in {event["event"] for event in stored} - {"provisional"}:  # which a later format needn't keep as one
        then = [event for event in stored if event["event"] == kind]
        assert limited_to([event for event in now if event["event"] == kind], then) == then


def assert_has_table(path, then):
    """Columns may be added on the right."""
    assert [row[: len(then[0])] for row in read_table(path)] == then


def field_types(*objects):
    """The JSON type of every field, by a path such as `.rounds[].accepted`. It is `null` only if always so."""
    types = {}

    def visit(value, path):
        if path and types.get(path, "null") == "null":
            types[path] = _JSON_TYPES.get(type(value), "null")
        if isinstance(value, dict):
            for name, part in value.items():
                visit(part, f"{path}.{name}")
        elif isinstance(value, list):
            for part in value:
                visit(part, f"{path}[]")

    for each in objects:
        visit(each, "")
    return types


def lost_fields(objects, then):
    """The fields of `then` that are missing or of another type. One that was null may now have a value."""
    now = field_types(*objects)
    return {path: now.get(path) for path, kind in then.items() if path not in now or kind not in ("null", now[path])}
