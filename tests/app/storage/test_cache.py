import math
import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from draftscope.app.storage.cache import DiskCache, files_stamp, forget_entries

OLD_CODE, NEW_CODE = "0" * 16, "1" * 16


def cache(folder, code=NEW_CODE):
    return DiskCache(folder, dict[str, float], code)


def test_a_value_is_served_only_for_its_subject_and_to_its_code(tmp_path):
    cache(tmp_path).entry("a").write({"x": math.inf})
    cache(tmp_path, OLD_CODE).entry("b").write({"x": 2.0})
    assert [cache(tmp_path).entry(subject).read() for subject in "ab"] == [{"x": math.inf}, None]
    assert [cache(tmp_path, OLD_CODE).entry(subject).read() for subject in "ab"] == [None, {"x": 2.0}]
    assert cache(tmp_path).values() == [{"x": math.inf}]


@pytest.mark.parametrize("change", ["size", "time", "name", "another file"])
def test_a_value_is_stale_once_its_files_change_and_the_next_takes_its_place(tmp_path, change):
    model = tmp_path / "model"
    model.mkdir()
    weights = model / "weights"
    weights.write_text("1")
    os.utime(weights, ns=(0, 0))

    def entry():
        return cache(tmp_path / "cache").entry("model", files_stamp(sorted(model.iterdir())))

    entry().write({"x": 1.0})
    assert entry().read() == {"x": 1.0}
    if change == "size":
        weights.write_text("12")
        os.utime(weights, ns=(0, 0))
    elif change == "time":
        os.utime(weights, (5, 5))
    elif change == "name":
        weights.rename(model / "other")
    else:
        (model / "template").touch()
    assert entry().read() is None
    entry().write({"x": 2.0})
    assert cache(tmp_path / "cache").values() == [{"x": 2.0}]


def test_any_damage_reads_as_missing(tmp_path):
    entry = cache(tmp_path).entry("a")
    entry.write({"x": 1.5})
    whole = entry.path.read_bytes()
    cut = [whole[:place] for place in range(len(whole))]
    zeroed = [bytes(size) for size in range(len(whole) + 1)]
    flipped = [whole[:place] + bytes([byte ^ 1]) + whole[place + 1 :] for place, byte in enumerate(whole)]
    for damaged in (*cut, *zeroed, *flipped):
        entry.path.write_bytes(damaged)
        assert (entry.read(), cache(tmp_path).values()) == (None, [])


def test_a_cache_that_cannot_be_written_is_done_without(tmp_path):
    (tmp_path / "file").touch()
    entry = cache(tmp_path / "file").entry("a")
    entry.write({"x": 1.0})
    entry.forget()
    assert (entry.read(), entry.age_in_days(), cache(tmp_path / "file").values()) == (None, math.inf, [])


def test_a_reader_among_writers_sees_only_whole_values(tmp_path):
    entry = cache(tmp_path).entry("a")
    values = [dict.fromkeys(map(str, range(5000)), float(number)) for number in range(12)]
    with ThreadPoolExecutor(4) as pool:
        seen = list(pool.map(lambda value: entry.write(value) or entry.read(), values))
    assert all(value in values for value in seen if value or os.name == "posix")  # Windows may refuse a read meanwhile
    assert entry.read() in values
    assert list(entry.path.parent.iterdir()) == [entry.path]


@pytest.mark.parametrize(("days", "kept"), [([1, 31], [1]), ([5, 2, 4, 1, 3], [2, 1, 3])])
def test_a_write_drops_the_old_entries_of_other_code_and_nothing_else(tmp_path, days, kept):
    def age(path, days):
        os.utime(path, (time.time() - days * 24 * 3600,) * 2)

    others = {each: cache(tmp_path / "making", f"{each:016x}").entry("a") for each in days}
    for each, entry in others.items():
        entry.write({"x": 1.0})
        age(entry.path.parent.rename(tmp_path / entry.path.parent.name), each)
    (tmp_path / "draftscope-notes").mkdir()
    age(tmp_path / "draftscope-notes", 99)
    cache(tmp_path).entry("a").write({"x": 1.0})
    assert [each for each in days if cache(tmp_path, f"{each:016x}").values()] == kept
    assert (tmp_path / "draftscope-notes").exists()


def test_forgetting_reaches_the_caches_below_a_folder(tmp_path):
    entries = [cache(tmp_path / folder).entry("a") for folder in ("timings", "timings/checks", "kernels")]
    for entry in entries:
        entry.write({"x": 1.0})
    forget_entries(tmp_path / "timings")
    assert [entry.read() for entry in entries] == [None, None, {"x": 1.0}]
