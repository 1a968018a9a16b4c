"""Peak memory of `train --text` on a text file of the largest size allowed. Exits with 1 above the limit.

python scripts/bench_training_memory.py [--megabytes 200] [--minutes 1] [--target MODEL]
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LIMIT_GB = 3.0


def write_text(path: Path, size: int) -> None:
    """Writes the manual over and over. The emoji and CRLF make it as costly as text can be to hold as one string."""
    manual = "🙂\n".join(page.read_text("utf-8") for page in sorted((ROOT / "docs").glob("*.md")))
    block = manual.replace("\n", "\r\n").encode()
    with path.open("wb") as file:
        for _ in range(size // len(block)):
            file.write(block)
        file.write(b" " * (size % len(block)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--megabytes", type=int, default=200)
    parser.add_argument("--minutes", type=float, default=1.0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        text = Path(folder) / "text.txt"
        out = Path(folder) / "head"
        write_text(text, options.megabytes * 1_000_000)
        arguments = ["--target", options.target, "--text", text, "--out", out, "--minutes", str(options.minutes)]
        command = [sys.executable, ROOT / "main.py", "train", *arguments, "--device", "cpu"]
        subprocess.run(command, check=True, stdout=sys.stderr)
        card = json.loads((out / "head.json").read_bytes())
    unit = 1 if sys.platform == "darwin" else 1024  # of ru_maxrss, in bytes
    peak_gb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * unit / 1e9
    figures = {"training_tokens": card["training_tokens"], "machine": card["machine"], "peak_gb": round(peak_gb, 2)}
    print(json.dumps(vars(options) | figures))
    return 0 if peak_gb < LIMIT_GB else 1


if __name__ == "__main__":
    sys.exit(main())
