"""Checks that an EAGLE-3 head wins as many tokens a round in llama-server as it does here, at the same k.

    python -m scripts.check_eagle3_llama --llama-server PATH --llama-source DIR

The head is exported, and converted by llama.cpp's own script. Both engines then answer the benchmark prompts
greedily from the same token ids. Nothing is timed, so a busy machine will do. It fails beyond a difference of 5%.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path
from typing import NamedTuple

import torch

from draftscope.app.drafters.eagle3 import EAGLE3
from draftscope.app.engine.engine import Engine
from draftscope.app.engine.plan import resolve
from draftscope.app.engine.request import Request
from draftscope.app.models.pytorch.heads.finding import learned_folder
from draftscope.app.models.pytorch.loading import TorchModel
from draftscope.app.progress import Monitor
from draftscope.app.servers.launch import LaunchedServer
from draftscope.app.settings.prompts.sets import benchmark_prompts
from draftscope.app.settings.schema import Settings
from draftscope.app.trace.metrics import first_difference
from draftscope.app.training.export import export_eagle3
from draftscope.app.tuning.llama_flags import dialect_of, find_binary
from draftscope.app.tuning.results import DraftConfig, DraftSource

TOLERANCE = 0.05


class Answer(NamedTuple):
    tokens: list[int]
    accepted: int


def tokens_a_round(answers: list[Answer]) -> float:
    """A server counts no rounds, so in both engines a round is counted for each token of the target's own."""
    emitted = sum(len(answer.tokens) - 1 for answer in answers)
    return emitted / max(1, emitted - sum(answer.accepted for answer in answers))


def convert(source: Path, folder: Path, out: Path, *options: str) -> Path:
    script = source / "convert_hf_to_gguf.py"
    command = [sys.executable, str(script), str(folder), "--outfile", str(out), "--outtype", "f16", *options]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{script} failed:\n{done.stderr[-2000:]}")
    return out


def server_answer(server: LaunchedServer, prompt: list[int], tokens: int) -> Answer:
    body = {"prompt": prompt, "n_predict": tokens, "temperature": 0, "cache_prompt": False, "return_tokens": True}
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {server.api_key}"}
    request = urllib.request.Request(f"{server.url}/completion", json.dumps(body).encode(), headers)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        reply = json.load(response)
    return Answer(reply["tokens"], reply["timings"].get("draft_n_accepted", 0))


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--llama-server", required=True)
    parser.add_argument("--llama-source", type=Path, required=True, help="the folder of convert_hf_to_gguf.py")
    parser.add_argument("--target", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--target-gguf", type=Path, help="the target in F16; converted too if this is left out")
    parser.add_argument("--draft-model", default="", help="by default the bundled head")
    parser.add_argument("-k", type=int, default=3)
    parser.add_argument("--tokens", type=int, default=128)
    parser.add_argument("--prompts", type=int, help="only the first so many")
    return parser.parse_args()


def main() -> None:
    options = _options()
    engine = Engine()
    monitor = Monitor()
    binary = find_binary(options.llama_server)
    settings = Settings(
        target=options.target,
        drafter=EAGLE3,
        draft_model=options.draft_model,
        k=options.k,
        max_new_tokens=options.tokens,
        device="cpu",
    )
    target = engine.load_target(resolve(settings, monitor), monitor)
    assert isinstance(target, TorchModel)
    ours = list[Answer]()
    theirs = list[Answer]()
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        source = options.llama_source
        target_folder = target.checkpoint.folder
        export_eagle3(learned_folder(EAGLE3, options.draft_model, target, monitor), target, work / "head")
        head = convert(source, work / "head", work / "head.gguf", "--target-model-dir", str(target_folder))
        model = options.target_gguf or convert(source, target_folder, work / "target.gguf")
        speculation = dialect_of(binary).arguments(DraftConfig(DraftSource(EAGLE3, str(head)), options.k))
        arguments = ["-m", str(model), "-c", "2048", "-np", "1", "-t", str(torch.get_num_threads()), *speculation]
        with LaunchedServer(binary, arguments) as server:
            server.wait_until_ready(monitor)
            print(f"{'tokens a round':16}{'Draftscope':>12}{'llama-server':>14}  the texts")
            for prompt in benchmark_prompts()[: options.prompts]:
                trace = engine.trace(Request(prompt.applied_to(settings)), monitor)
                ours.append(Answer(trace.tokens, trace.totals[-1].accepted))
                theirs.append(server_answer(server, trace.header.prompt_ids, options.tokens))
                parting = first_difference(ours[-1].tokens, theirs[-1].tokens)
                texts = "are the same" if parting is None else f"part at token {parting + 1}"
                figures = f"{tokens_a_round(ours[-1:]):12.3f}{tokens_a_round(theirs[-1:]):14.3f}"
                print(f"{prompt.kind:16}{figures}  {texts}", flush=True)
    difference = tokens_a_round(theirs) / tokens_a_round(ours) - 1
    print(f"{f'all, k = {options.k}':16}{tokens_a_round(ours):12.3f}{tokens_a_round(theirs):14.3f}  {difference:+.1%}")
    if abs(difference) > TOLERANCE or not any(answer.accepted for answer in theirs):
        raise SystemExit(f"They differ by more than {TOLERANCE:.0%}, or llama-server accepted no guess.")


if __name__ == "__main__":
    main()
