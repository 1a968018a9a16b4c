import json
import random
from pathlib import Path

import pytest
import torch

from draftscope.app.decoding.model import ModelSpec
from draftscope.app.errors import BadInputError, Cancelled
from draftscope.app.models.learned.card import read_card
from draftscope.app.models.pytorch.loading import load_model
from draftscope.app.progress import Monitor
from draftscope.app.settings.prompts import benchmark_prompts
from draftscope.app.training import answers
from draftscope.app.training.job import TrainingJob, train_head
from draftscope.app.training.prompts import templated_prompts
from draftscope.app.training.sources import Corpus
from tests import tiny


def test_training_learns_and_writes_a_card(head):
    card = read_card(Path(head))
    assert card.held_out_accepted[0] / card.held_out_judged[0] > 0.15  # chance is 1 in 64
    assert f"{card.training_tokens:,} tokens" in (Path(head) / "README.md").read_text("utf-8")
    assert len(list(Corpus(Path(head) / "text.jsonl.xz"))) > 100


@pytest.mark.parametrize(("kind", "options"), [("llama", {}), ("qwen3_5_text", tiny.QWEN3_5)])
@pytest.mark.parametrize("shared_opening", [True, False])
def test_answers_made_in_a_batch_have_each_texts_own_hidden_states(tmp_path, kind, options, shared_opening):
    target = load_model(
        ModelSpec(tiny.save(tiny.random_model(kind, eos_token_id=5, **options), tmp_path), tiny.DEVICE), Monitor()
    )
    prompts = [[1 if shared_opening else length, 2, *range(3, 3 + length)] for length in (1, 2, 9, 9, 14)]
    examples = answers.answer(target, prompts, 12, 0, lambda: None, (1,))
    together = answers.read(target, [example.text for example in examples], (1,))
    for prompt, example, read in zip(prompts, examples, together, strict=True):
        alone = answers.read(target, [example.text], (1,))[0].states.float()
        assert example.text.ids[: example.text.answer_start] == prompt
        assert torch.allclose(example.states.float(), alone, atol=0.01)
        assert torch.allclose(read.states.float(), alone, atol=0.01)


def job_on_text(pair, tmp_path, name):
    (tmp_path / "text.txt").write_text("".join(random.Random(0).choices(tiny.LETTERS, k=3000)))
    return TrainingJob(ModelSpec(pair.target, tiny.DEVICE), tmp_path / name, minutes=600, text=tmp_path / "text.txt")


@pytest.mark.parametrize("failure", [Cancelled, SystemExit], ids=["interrupted", "killed"])
def test_a_job_resumes_where_it_stopped(pair, tmp_path, monkeypatch, failure):
    monkeypatch.setattr("draftscope.app.training.job._CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr("draftscope.app.training.schedule.Schedule.training_fraction", lambda self: 0.0)
    whole, broken = job_on_text(pair, tmp_path, "whole"), job_on_text(pair, tmp_path, "broken")
    train_head(whole, Monitor())

    def stop_at_step_nine(progress):
        if "step 9," in progress.message:
            raise failure

    with pytest.raises(failure):
        train_head(broken, Monitor(stop_at_step_nine))
    seen = []
    train_head(broken, Monitor(seen.append))
    first = next(each.message for each in seen if each.message.startswith("Training"))
    assert first.startswith("Training: step 10," if failure is Cancelled else "Training: step 9,")
    assert first.endswith("min left")
    assert (broken.out / "head.safetensors").read_bytes() == (whole.out / "head.safetensors").read_bytes()


def test_a_spent_budget_still_leaves_a_head_and_a_kept_corpus_can_be_reused(pair, head, tmp_path):
    card = train_head(
        TrainingJob(ModelSpec(pair.target, tiny.DEVICE), tmp_path, minutes=1e-6, corpus=Path(head) / "text.jsonl.xz"),
        Monitor(),
    )
    assert card.training_tokens > 1000
    assert json.loads((tmp_path / "head.json").read_text("utf-8"))["target"] == pair.target


def test_another_jobs_folder_is_left_alone(pair, head):
    with pytest.raises(BadInputError, match="holds a job for"):
        train_head(TrainingJob(ModelSpec(pair.draft_model, tiny.DEVICE), Path(head), minutes=1), Monitor())


def test_the_templates_keep_clear_of_the_benchmark():
    prompts = " ".join(templated_prompts(5000, [], random.Random(0))).lower()
    for subject in (
        "palindrome",
        "stack",
        "def merge",
        "libary",
        "sky is blue",
        "branch predict",
        "180 km in 2.5",
        "3x + 7 = 31",
        "lighthouse",
        "night market",
    ):
        assert any(subject in prompt.text.lower() for prompt in benchmark_prompts())
        assert subject not in prompts
