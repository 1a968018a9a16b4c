"""Heads that the releases trained, and training jobs that they left unfinished."""

import json
import lzma
from pathlib import Path

import pytest
from safetensors.torch import load_file

from tests.compatibility.releases import FIRST, SECOND, TIMED, as_json, in_every_release, label, limited_to, read_json

TRAIN = "train --target target --minutes 600 --kernels portable --device cpu"
STEPS_BEFORE_THE_STOP = 3


def test_the_first_mtp_head_guesses_as_it_did(enter, printed):
    """The second release's heads run in test_commands.py."""
    then = read_json(enter(FIRST) / "interface.json")["run"]
    options = "--target target --mtp-head head --kernels portable --device cpu --max-new-tokens 12 -k 2"
    [now] = printed(f"run {options} --prompt abcdefg")
    untimed = {name: value for name, value in then.items() if name not in TIMED}
    assert limited_to(now, untimed) == untimed


def test_export_head_writes_the_same_head(enter, draftscope):
    """This head lacks no tensor, so its release exported it as it is."""
    enter(SECOND)
    draftscope("export-head --target target --draft-model eagle3 --out whole")
    now = load_file("whole/model.safetensors")
    then = load_file("eagle3/model.safetensors")
    assert now.keys() == then.keys()
    assert all(now[name].equal(then[name]) for name in then)
    config = read_json(Path("eagle3/config.json"))
    assert limited_to(read_json(Path("whole/config.json")), config) == config


@pytest.mark.parametrize("job", [work.parent for work in in_every_release("jobs/*/work")], ids=label)
def test_a_stopped_job_goes_on_from_its_checkpoint_with_its_text(enter, draftscope, printed, job):
    kind = job.name
    out = enter(job.parent) / kind
    (out / "work/curves.json").unlink(missing_ok=True)  # so that it holds only the steps taken now
    draftscope(f"{TRAIN} --kind {kind} --out {kind} --prompts prompts.txt")
    assert read_json(out / "work/curves.json")[0]["step"] == STEPS_BEFORE_THE_STOP + 1
    for pattern in ("text.jsonl.xz", "work/shard-*"):
        assert [path.read_bytes() for path in out.glob(pattern)] == [path.read_bytes() for path in job.glob(pattern)]
    assert read_json(out / "work/schedule.json")["text_s"] == read_json(job / "work/schedule.json")["text_s"]
    flag = "--mtp-head" if kind == "mtp" else "--draft-model"
    [run] = printed(f"run --target target {flag} {kind} --kernels portable --prompt abc --max-new-tokens 6 -k 2")
    assert run["drafted"] > 0


@pytest.mark.parametrize("corpus", in_every_release("jobs/mtp/text.jsonl.xz"), ids=label)
def test_a_corpus_trains_another_head_on_all_of_its_text(enter, draftscope, corpus):
    enter(corpus.parents[1])
    draftscope(f"{TRAIN} --out again --corpus mtp/text.jsonl.xz")
    assert texts(Path("again/text.jsonl.xz")) == texts(corpus)


def texts(corpus):
    return [json.loads(line) for line in lzma.decompress(corpus.read_bytes()).splitlines()]


def test_the_lab_shows_a_stopped_job_with_its_choices_and_curves(open_session):
    job = SECOND / "jobs/eagle3"
    training = open_session().lab.training
    training.choose_folder(job)
    assert training.has_saved_work
    for name, now in {"choices": training.choices, "curves": training.points}.items():
        then = read_json(job / f"work/{name}.json")
        assert limited_to(as_json(now), then) == then


@pytest.mark.parametrize("head", [FIRST / "head", SECOND / "mtp", SECOND / "eagle3"], ids=label)
def test_the_lab_shows_the_card_of_a_finished_head(open_session, head):
    training = open_session().lab.training
    training.choose_folder(head)
    then = read_json(head / "config.json")["draftscope"] if head.name == "eagle3" else read_json(head / "head.json")
    assert limited_to(as_json(training.card), then) == then
