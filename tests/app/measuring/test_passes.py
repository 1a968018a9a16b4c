import pytest
import torch
from msgspec.structs import replace

from draftscope.app.measuring.passes import pass_timer
from tests import tiny


@pytest.mark.parametrize("kernels", ["auto", "stock"])
@torch.inference_mode()
def test_a_batch_gives_each_user_the_pass_of_one_and_rolls_it_back(engine, pair, kernels):
    target = tiny.load_target(engine, replace(pair, kernels=kernels))
    alone, batch = target.new_cache(3), target.new_batch(4, 3)
    for cache in (alone, batch):
        cache.prefill([1, 2, 3])
    batch.forward([9, 9, 9], [-1, 0, 1])
    batch.commit([])
    assert torch.allclose(batch.forward([4, 5], [-1, 0])[0], alone.forward([4, 5], [-1, 0])[0], atol=1e-4)


@pytest.mark.parametrize("users", [1, 4])
def test_a_recurrent_model_can_be_timed_more_often_than_its_context_is_long(engine, pair, tmp_path, users):
    model = tiny.random_model("qwen3_5_text", **tiny.QWEN3_5 | {"max_position_embeddings": 32})
    time_pass = pass_timer(tiny.load_target(engine, replace(pair, target=tiny.save(model, tmp_path))), 8, users=users)
    assert all(time_pass(width) > 0 for width in (8, 1, 2) * 12)
