"""The device check for `doctor`: run afresh, with what it has found before."""

import tempfile
from pathlib import Path

import torch
import transformers
from tokenizers import Tokenizer, models
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from draftscope.app.models.pytorch.config import choose_dtype
from draftscope.app.models.pytorch.device_check.comparison import ReferenceLogits, tolerance
from draftscope.app.models.pytorch.device_check.fallback import check, failure, ways_to_run
from draftscope.app.models.pytorch.device_check.verdicts import CheckResult, all_verdicts, verdict_entry
from draftscope.app.models.pytorch.devices import choose_device, missing_cuda_advice, try_device
from draftscope.app.models.pytorch.layers import fused
from draftscope.app.models.pytorch.loading import build_network, open_source
from draftscope.app.models.pytorch.source import ModelSource
from draftscope.app.progress import Monitor

_SAMPLE = "a small random Llama"
_SAMPLE_SIZES = {"hidden_size": 128, "intermediate_size": 256, "num_attention_heads": 4, "num_key_value_heads": 2}


def _save_sample(folder: Path) -> None:
    transformers.logging.disable_progress_bar()
    # The default weights are so small that a fault in attention would barely show.
    config = AutoConfig.for_model("llama", vocab_size=128, num_hidden_layers=2, initializer_range=0.1, **_SAMPLE_SIZES)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
    letters = Tokenizer(models.BPE({chr(code): code for code in range(128)}, []))
    PreTrainedTokenizerFast(tokenizer_object=letters).save_pretrained(folder)


def _in_words(verdict: CheckResult) -> str:
    errors = ", ".join(f"{kind} {error:.2g}" for kind, error in verdict.errors.items())
    return f"{verdict.model}, {verdict.label}: {verdict.problem or 'passed'}" + (f" ({errors})" if errors else "")


def _check_afresh(
    source: ModelSource, device: torch.device, choice: str, remember: bool, monitor: Monitor
) -> list[str]:
    dtype = choose_dtype(device, source.config)
    comparison = ReferenceLogits(source, dtype)
    lines = []
    for kernels in ways_to_run(source, choice):
        monitor.report(f"Checking {source.name}")
        entry = verdict_entry(source, device, kernels)
        try:
            verdict = check(source.name, build_network(source, device, kernels, False, monitor), comparison, entry)
        except Exception as error:
            verdict = CheckResult(source.name, kernels, failure(error))
        if not remember:
            entry.forget()
        lines.append(_in_words(verdict))
    return [*lines, f"errors are shares of the logits' spread, and the limit is {tolerance(dtype)}"]


def _cuda_rows(device: torch.device, kernels: str) -> dict[str, str]:
    capability = ".".join(map(str, torch.cuda.get_device_capability(device)))
    rows = {
        "CUDA": f"{torch.version.cuda}, for {' '.join(torch.cuda.get_arch_list())}; this GPU is {capability}",
        "CUDA graphs": "used and checked only with --kernels graphs, since they are untested on a real GPU",
    }
    if kernels == "graphs":
        rows["fused layers"] = fused.unsupported_reason(device) or "available"
    return rows


def device_report(target: str, kernels: str, monitor: Monitor) -> dict[str, str]:
    """Checks the target on the default device, or else a model that needs no download."""
    device = choose_device("auto")
    rows = {"CUDA": advice} if (advice := missing_cuda_advice()) else {}
    try:
        rows |= _cuda_rows(device, kernels) if device.type == "cuda" else {}
        try_device(device)
    except Exception as error:
        return rows | {"device check": f"{device.type.upper()} {failure(error)}, so models run on the CPU"}
    if earlier := all_verdicts(device):
        rows["earlier checks"] = "\n".join(map(_in_words, earlier))
    if target:
        lines = _check_afresh(open_source(target, monitor), device, kernels, device.type != "cpu", monitor)
    else:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            _save_sample(Path(folder))
            lines = _check_afresh(open_source(folder, monitor)._replace(name=_SAMPLE), device, kernels, False, monitor)
    return rows | {"device check": "\n".join(lines)}
