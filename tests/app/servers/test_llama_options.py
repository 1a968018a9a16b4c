import pytest

from draftscope.app.servers.llama_options import interfering_variables, without_interfering


@pytest.mark.parametrize(
    "given",
    [
        "--spec-type ngram-mod",
        "--spec_type ngram-mod",
        "--spec-default",
        "-md d.gguf",
        "--model-draft d.gguf",
        "-hfd user/repo",
        "--draft-max 8",
        "--draft 8",
        "--spec-draft-n-min 4",
        "--spec-draft-sampling probabilistic",
        "--spec-synth-rates 0.9,0.8",
        "--spec-ngram-simple-min-hits 2",
        "--spec-ngram-map-k-size-n 3",
        "--spec-replace a b",
        "-lcs cache.bin",
        "--fim-qwen-7b-spec",
        "--gpt-oss-20b-default",
        "-m other.gguf",
        "-hf user/repo",
    ],
)
def test_a_flag_that_chooses_speculation_or_a_model_goes_with_its_values(given):
    words = given.split()
    assert without_interfering(["-ngl", "-1", *words, "--mlock"]) == (["-ngl", "-1", "--mlock"], words[:1])


def test_where_the_models_run_stays_the_users_choice():
    words = ["-ngld", "99", "--spec-draft-ngl", "99", "--device-draft", "CUDA1", "--spec-draft-type-k", "q8_0"]
    words += ["--threads-draft", "2", "--special", "-fa", "on", "--lora", "draft-spec.gguf"]
    assert without_interfering(words) == (words, [])


def test_variables_are_told_apart_as_flags_are():
    going = ["DRAFT_MAX", "HFD_REPO", "HF_REPO", "MODEL_DRAFT", "SPEC_DRAFT_MODEL", "SPEC_SYNTH_LEN", "SPEC_TYPE"]
    staying = ["N_GPU_LAYERS", "N_GPU_LAYERS_DRAFT", "SPEC_DRAFT_CACHE_TYPE_K", "SPEC_DRAFT_CPU_MOE", "THREADS"]
    environment = {f"LLAMA_ARG_{name}": "1" for name in going + staying} | {"DRAFT_FOLDER": "mine"}
    assert interfering_variables(environment) == [f"LLAMA_ARG_{name}" for name in going]
