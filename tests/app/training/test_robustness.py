import lzma
import random
import shutil
import tracemalloc
from dataclasses import replace

import pytest

from draftscope.app.decoding.model import ModelSpec
from draftscope.app.errors import BadInputError
from draftscope.app.models.pytorch.loading import load_model
from draftscope.app.progress import Monitor
from draftscope.app.training.job import TrainingJob, train_head
from tests import tiny


@pytest.fixture(scope="module", autouse=True)
def one_epoch():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("draftscope.app.training.job._MAX_EPOCHS", 1)
        patch.setattr("draftscope.app.training.held_out.ANSWER_TOKENS", 4)
        patch.setattr("draftscope.app.training.schedule.Schedule.training_fraction", lambda self: 0.0)
        yield


@pytest.fixture(scope="module")
def finished(pair, tmp_path_factory, one_epoch):
    folder = tmp_path_factory.mktemp("job")
    (folder / "text.txt").write_text("".join(random.Random(0).choices(tiny.LETTERS, k=5000)))
    job = TrainingJob(ModelSpec(pair.target, tiny.DEVICE), folder / "out", minutes=600, text=folder / "text.txt")
    train_head(job, Monitor())
    return job


@pytest.fixture
def job(finished, tmp_path):
    return replace(finished, out=tmp_path / "out")


def cut(data):
    return data[: len(data) // 2]


def zeroed(data):
    return cut(data) + bytes(len(data) // 4) + data[len(data) // 2 + len(data) // 4 :]


@pytest.mark.parametrize("damage", [cut, zeroed])
@pytest.mark.parametrize(
    "name",
    ["work/checkpoint.pt", "work/shard-00000.safetensors", "work/schedule.json", "work/head.json", "text.jsonl.xz"],
)
def test_a_damaged_file_of_a_job_is_named_and_rebuilt(finished, job, caplog, name, damage):
    shutil.copytree(finished.out, job.out)
    (job.out / name).write_bytes(damage((job.out / name).read_bytes()))
    train_head(job, Monitor())
    assert f"{job.out / name} is damaged" in caplog.text
    for result in ("head.safetensors", "text.jsonl.xz"):
        assert (job.out / result).read_bytes() == (finished.out / result).read_bytes()


def test_a_job_whose_target_is_no_longer_known_is_refused(finished, job):
    shutil.copytree(finished.out / "work", job.out / "work")
    (job.out / "work/head.json").write_bytes(bytes(100))
    with pytest.raises(BadInputError, match=r"head\.json is damaged.*Delete"):
        train_head(job, Monitor())


def test_an_over_long_prompt_is_named(job, tmp_path):
    (tmp_path / "p.txt").write_text(f"abc\n{'xyz' * 2000}\n")
    with pytest.raises(BadInputError, match=r"Prompt 2 of 2 \('xyz"):
        train_head(replace(job, text=None, prompts=tmp_path / "p.txt"), Monitor())


def test_only_the_text_that_is_used_is_tokenized(job, tmp_path, monkeypatch):
    vocabulary = type(load_model(job.target, Monitor()).vocabulary)
    encode, sizes = vocabulary.encode, []
    monkeypatch.setattr(vocabulary, "encode", lambda self, text: sizes.append(len(text)) or encode(self, text))
    (tmp_path / "long.txt").write_text(job.text.read_text("utf-8") * 100)
    train_head(replace(job, text=tmp_path / "long.txt", minutes=1e-6), Monitor())
    assert 0 < sum(sizes) < 150_000


def test_a_corpus_is_unpacked_only_up_to_its_limit(job, tmp_path, monkeypatch):
    monkeypatch.setattr("draftscope.app.training.sources.MAX_TEXT_BYTES", 1_000_000)
    (tmp_path / "c.xz").write_bytes(lzma.compress(b"\n" * 30_000_000, preset=0))
    tracemalloc.start()
    try:
        with pytest.raises(BadInputError, match="limit of 1 MB"):
            train_head(replace(job, text=None, corpus=tmp_path / "c.xz"), Monitor())
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("ids", "start"), [([], 1), ([1, -2, 3], 1), ([1, 2, 3], 0), ([1, 2, 3], 9), ([1] * 6000, 1), ([1, 2, 9999], 1)]
)
def test_a_corpus_with_an_impossible_text_is_refused_with_its_number(job, tmp_path, ids, start):
    (tmp_path / "c.xz").write_bytes(lzma.compress(f'{{"ids": {ids}, "answer_start": {start}}}\n'.encode()))
    with pytest.raises(BadInputError, match="text 1"):
        train_head(replace(job, text=None, corpus=tmp_path / "c.xz"), Monitor())
