import json
from dataclasses import replace

import msgspec
import pytest
import safetensors.torch
import torch

from draftscope.app.decoding.model import ModelSpec
from draftscope.app.errors import BadInputError, Cancelled
from draftscope.app.models.pytorch.loading import load_model
from draftscope.app.progress import Monitor
from draftscope.app.settings.schema import Settings
from draftscope.app.training import answers, precision
from draftscope.app.training.curves import read_curves
from draftscope.app.training.eagle3_recipe import Eagle3Recipe
from draftscope.app.training.examples import Text
from draftscope.app.training.job import train_head, training_steps
from draftscope.app.training.request import TrainingJob
from draftscope.app.training.trainer import make_batch
from tests import tiny


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("eagle3")
    target = tiny.save(tiny.random_model(num_hidden_layers=4), folder / "target")
    (folder / "prompts.txt").write_text("\n".join(tiny.LETTERS[start : start + 9] for start in range(30)))
    return TrainingJob(
        ModelSpec(target, tiny.DEVICE), folder / "out", 600, prompts=folder / "prompts.txt", kind="eagle3"
    )


@pytest.fixture(scope="module")
def trained(job):
    """Stopped once, and resumed."""
    points = []

    def stop_at_step_three(progress):
        if "step 3," in progress.message:
            raise Cancelled

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("draftscope.app.training.schedule.Schedule.wants_text", lambda self, tokens: tokens < 6000)
        with pytest.raises(Cancelled):
            points.extend(training_steps(job, Monitor(stop_at_step_three)))
        *resumed, card = training_steps(job, Monitor())
        return card, points + resumed


def test_it_learns_resumes_and_keeps_its_curves(job, trained):
    card, points = trained
    assert [point.step for point in points] == list(range(1, len(points) + 1))
    assert read_curves(job.out) == points
    assert points[-1].loss < points[0].loss
    assert (len(points[0].hit_rates), len(points[-1].hit_rates) > 1) == (1, True)
    assert card.held_out_accepted[0] / card.held_out_judged[0] > 0.08  # chance is 1 in 64
    assert (job.out / "README.md").read_text(encoding="utf-8").startswith("# EAGLE-3 head for")


def test_it_writes_the_standard_layout(job, trained):
    config = json.loads((job.out / "config.json").read_bytes())
    assert (config["architectures"], config["num_hidden_layers"]) == (["LlamaForCausalLMEagle3"], 1)
    weights = safetensors.torch.load_file(job.out / "model.safetensors")
    assert weights["lm_head.weight"].shape == (config["draft_vocab_size"], config["hidden_size"])
    assert weights["midlayer.self_attn.q_proj.weight"].shape == (config["hidden_size"], 2 * config["hidden_size"])
    assert (weights["d2t"] + torch.arange(config["draft_vocab_size"])).tolist() == weights["t2d"].nonzero()[
        :, 0
    ].tolist()


def test_the_head_computes_the_same_while_decoding_as_in_training(engine, job, trained):
    settings = Settings(target=job.target.name, device=tiny.DEVICE, prompt="abcdefg", raw=True, max_new_tokens=24)
    trace = tiny.run(engine, msgspec.structs.replace(settings, drafter="eagle3", draft_model=str(job.out), k=3))
    target = engine.models.target
    recipe, text = Eagle3Recipe(target), [*trace.header.prompt_ids, *trace.tokens]
    module, rows = recipe.new_module().to(tiny.DEVICE), target.network.output_rows(torch.arange(64))
    module.load_state_dict(torch.load(job.out / "work/checkpoint.pt")[1])
    assert len(trace.rejections) > 3
    for round_, totals in zip(trace.rounds, trace.totals, strict=False):
        known = len(trace.header.prompt_ids) + totals.emitted + 1
        along_the_guesses = Text([*text[:known], *(guess.token for guess in round_.guesses), 0], 1)
        batch, *_ = make_batch(answers.read(target, [along_the_guesses], recipe.taps), target)
        origins = [torch.tensor([known - 2], device=tiny.DEVICE)] * len(round_.guesses)
        with torch.no_grad():
            for guess, states in zip(round_.guesses, module.unroll(batch, origins), strict=True):
                q = (states[0] @ rows.T).softmax(-1)
                assert q[guess.odds.tokens].tolist() == pytest.approx(guess.odds.probabilities, rel=2e-2)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"kind": "mtp"}, "holds a job for .*EAGLE-3 head"),
        ({"width": 16}, "its width can't be chosen"),
        ({"target": ModelSpec("model.gguf")}, "can't be trained on the GGUF model"),
    ],
)
def test_what_cannot_be_trained_is_refused(job, trained, change, cause):
    with pytest.raises(BadInputError, match=cause):
        train_head(replace(job, **change), Monitor())


def test_the_targets_own_folder_is_not_overwritten(job):
    with pytest.raises(BadInputError, match=r"already holds .*model\.safetensors"):
        train_head(replace(job, out=job.out.with_name("target")), Monitor())


@pytest.mark.skipif(not precision._processor_has("avx512_vnni"), reason="the int8 kernel needs AVX-512 VNNI")
def test_the_int8_copy_gives_nearly_the_targets_states(tmp_path):
    model = tiny.random_model(hidden_size=256, intermediate_size=320, head_dim=64, num_hidden_layers=3)
    target = load_model(ModelSpec(tiny.save(model, tmp_path), "cpu"), Monitor())
    copy = precision.for_wide_batches(target, Monitor())
    for example in answers.answer(copy, [[1, 2, 3], [1, 2, 5, 8]], 6, 0, lambda: None, (1,)):
        exact = answers.read(target, [example.text], (1,))[0].states.float()
        assert 0 < (example.states - exact).norm() / exact.norm() < 0.1
