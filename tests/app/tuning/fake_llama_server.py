"""Stands in for llama-server, with costs that it reports and never waits for. The test sets them in FAKE_COSTS.

The target counts upwards. The draft model is unsure and wrong before every sixth token.
"""

import json
import math
import os
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

HELP = """\
--port PORT                             port to listen
--spec-draft-model, -md, --model-draft FNAME
--spec-draft-n-max N                    number of tokens to draft
--spec-draft-p-min, --draft-p-min P     minimum probability
--spec-type none,draft-simple
--draft, --draft-n, --draft-max N       the argument has been removed. use --spec-draft-n-max
"""
if "--help" in sys.argv:
    sys.exit(print(HELP))
FLAGS = dict(zip(sys.argv[1::2], sys.argv[2::2], strict=True))
COSTS = json.loads(os.environ["FAKE_COSTS"])
IS_DRAFT = "draft" in FLAGS["-m"].rpartition("/")[2]


def pass_ms(width, of_draft):
    return (COSTS["draft"] if of_draft else 100) * (1 + COSTS["width"] * (width - 1))


def decoding_ms(token, last):
    k, p_min, total = int(FLAGS.get("--spec-draft-n-max", 0)), float(FLAGS.get("--spec-draft-p-min", 0)), 0
    small = "draft" in FLAGS.get("-md", "").rpartition("/")[2]
    while token < last:
        limit, right = min(k, last - token - 1), 5 - token % 6 if small else k
        count = min(limit, right) if p_min > 0.55 else limit
        total += min(count + 1, limit) * pass_ms(1, small) + pass_ms(count + 1, False)
        token += min(count, right) + 1
    return total


class Handler(BaseHTTPRequestHandler):
    cached = ()

    def do_GET(self):
        self.answer({})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path != "/completion":
            return self.answer({"prompt": "text", "tokens": [{"id": 100, "piece": "a"}]})
        prompt, length = body["prompt"], body["n_predict"]
        fresh = max(1, len(prompt) - len(os.path.commonprefix([prompt, list(Handler.cached)])))  # noqa: RUF071
        Handler.cached, tokens = prompt, list(range(prompt[-1] + 1, prompt[-1] + 1 + length))
        wrong = IS_DRAFT and tokens[0] % 6 == 0
        odds = [{"logprob": math.log(chance)} for chance in ((0.55, 0.45) if wrong else (0.95, 0.05))]
        timings = {
            "prompt_n": fresh,
            "prompt_ms": pass_ms(fresh, IS_DRAFT),
            "predicted_ms": decoding_ms(tokens[0], tokens[-1]),
        }
        timings |= {name: timings[name] / 1000 for name in ("prompt_ms", "predicted_ms")}
        return self.answer(
            {
                "tokens": [0] if wrong else tokens,
                "timings": timings,
                "completion_probabilities": [{"top_logprobs": odds}],
            }
        )

    def answer(self, content):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())


HTTPServer((FLAGS["--host"], int(FLAGS["--port"])), Handler).serve_forever()
