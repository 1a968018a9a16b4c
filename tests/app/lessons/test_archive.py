import json
import random
import struct
import zipfile

import pytest

from draftscope.app.errors import BadInputError
from draftscope.app.lessons import archive
from draftscope.app.lessons.archive import find_lessons, import_archive, pack
from draftscope.app.lessons.lesson import load_lesson, own_lesson_paths, own_lessons_folder, tour_paths
from draftscope.app.trace.file import encode
from draftscope.widgets.views.registry import VIEWS
from tests.traces import hostile_trace

RUN = encode(hostile_trace())


def lesson(trace="run.jsonl", title="A miss", text="It wanted {own_token}."):
    step = {"text": text, "trace": trace, "at": 1, "notes": "Pause here"}
    return json.dumps({"version": 2, "title": title, "steps": [step]})


@pytest.fixture
def zipped(tmp_path):
    def write(files, method=zipfile.ZIP_DEFLATED):
        with zipfile.ZipFile(tmp_path / "x.zip", "w", method) as file:
            for name, data in files.items():
                file.writestr(name, data)
        return tmp_path / "x.zip"

    return write


def test_a_lesson_travels_with_its_runs_and_notes(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "lesson.json").write_text(lesson("../elsewhere.jsonl"))
    (tmp_path / "elsewhere.jsonl").write_bytes(RUN)
    lessons = [*find_lessons(tmp_path / "mine"), *find_lessons("tour")[:1]]
    texts = [each.slide(0).text for each in lessons]
    pack(lessons, tmp_path / "course.zip", lambda: VIEWS)
    (tmp_path / "elsewhere.jsonl").unlink()
    assert [each.slide(0).text for each in find_lessons(tmp_path / "course.zip")] == texts
    assert not own_lesson_paths()
    paths = import_archive(tmp_path / "course.zip")
    assert paths == own_lesson_paths()
    assert [load_lesson(path).slide(0).text for path in paths] == texts
    assert load_lesson(paths[0]).steps[0].notes == "Pause here"


def test_an_import_overwrites_nothing_and_repeats_nothing(zipped):
    (first,) = import_archive(zipped({"lesson.json": lesson(), "run.jsonl": RUN}))
    assert import_archive(zipped({"lesson.json": lesson(), "run.jsonl": RUN})) == [first]
    (second,) = import_archive(zipped({"lesson.json": lesson(text="Other"), "run.jsonl": RUN}))
    assert [load_lesson(path).steps[0].text for path in (first, second)] == ["It wanted {own_token}.", "Other"]


def test_a_zip_as_people_make_it_opens(zipped):
    files = {"a/": "", "a\\b\\Lesson.JSON": lesson().encode("utf-16"), "a\\b\\run.jsonl": RUN}
    (found,) = find_lessons(zipped(files | {"__MACOSX/a/b/._Lesson.JSON": b"\0\5", "a/other.json": "{}"}))
    assert found.title == "A miss"


def test_no_name_in_a_zip_becomes_a_path(zipped, home, tmp_path):
    files = {"../../lesson.json": lesson("../x", "../../y"), "../../../x": RUN, str(tmp_path / "absolute"): "z"}
    import_archive(zipped(files))
    written = sorted(path.relative_to(home / "config").as_posix() for path in (home / "config").rglob("*.*"))
    assert written == ["lessons/y/lesson.json", "lessons/y/run-1.jsonl"]
    assert [path.name for path in tmp_path.iterdir()] == ["x.zip"] and not (home / "x").exists()


@pytest.mark.parametrize(
    ("files", "complaint"),
    [
        ({"notes.txt": "x"}, "has no lesson.json"),
        ({"a/lesson.json": lesson("code"), "b/lesson.json": "{"}, ": lesson.json isn't a valid lesson"),
        ({"lesson.json": lesson(), "run.jsonl": "x"}, "isn't a Draftscope trace"),
        ({"lesson.json": lesson(str(tour_paths()[0]))}, "which isn't in the zip"),
        ({"lesson.json": lesson(), "run.jsonl": bytes(2_000_001)}, "more than the limit of 2 MB"),
        ({f"{number}/lesson.json": "" for number in range(101)}, "over 100 lessons"),
        ({f"{number:05000}": "" for number in range(210)}, "too many files"),
    ],
)
def test_a_faulty_zip_is_refused_whole(zipped, monkeypatch, files, complaint):
    monkeypatch.setattr(archive, "MAX_EXPANDED_BYTES", 2_000_000)
    with pytest.raises(BadInputError, match=complaint):
        import_archive(zipped(files))
    assert not list(own_lessons_folder().iterdir())


def test_an_entry_cannot_expand_past_the_size_that_it_declares(zipped):
    path = zipped({"lesson.json": lesson(), "run.jsonl": bytes(3_000_000)})
    path.write_bytes(path.read_bytes().replace(struct.pack("<I", 3_000_000), struct.pack("<I", 100)))
    with pytest.raises(BadInputError, match="damaged"):
        import_archive(path)
    with pytest.raises(BadInputError, match="Deflate"):
        import_archive(zipped({"lesson.json": lesson()}, zipfile.ZIP_BZIP2))


def test_a_damaged_zip_is_refused_or_opens_whole(zipped):
    path, rng, refused = zipped({"lesson.json": lesson(), "run.jsonl": RUN}), random.Random(0), 0
    whole, text = path.read_bytes(), find_lessons(path)[0].slide(0).text
    for _ in range(300):
        data = bytearray(whole)
        data[rng.choice([rng.randrange(len(data)), -rng.randrange(1, 140)])] = rng.randrange(256)
        path.write_bytes(data)
        try:
            assert find_lessons(path)[0].slide(0).text == text
        except BadInputError:
            refused += 1
    assert 100 < refused < 300


def test_bundled_lessons_are_found_by_name():
    assert [each.path for each in find_lessons("tour")] == tour_paths()
    assert [each.path for each in find_lessons(tour_paths()[1].stem)] == [tour_paths()[1]]
