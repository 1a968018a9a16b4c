"""Made-up traces, for tests of everything that reads one."""

import random

from hypothesis import strategies as st

from draftscope.app.analysis.explanation import decisive_token, explain
from draftscope.app.analysis.narration import narrate
from draftscope.app.settings.schema import Settings
from draftscope.app.trace import events as e
from draftscope.app.trace.trace import Trace

PIECES = [
    b"a",
    b" cat",
    b"\n",
    b"\n    ",
    b"\t",
    b"\xf0\x9f",
    b"\x98\x80",
    b"<img src=x>",
    b"</script>",
    b"=1+1",
    b"&amp;",
    b"\x1b[2J",
]


OLDER_TRACE = '{"event": "header", "format": "draftscope-trace", "version": 1}'  # enough of one to be replaced


def stored(piece):
    try:
        return piece.decode()
    except UnicodeDecodeError:
        return list(piece)


def opening(prompt="a cat"):
    model = e.ModelInfo("<b>model</b>")
    header = e.Header(
        e.FORMAT,
        e.FORMAT_VERSION,
        "0",
        "id",
        "",
        "<i>machine</i>",
        Settings(prompt=prompt),
        model,
        model,
        len(PIECES),
        [0, 1],
    )
    pieces = e.Pieces({token: stored(piece) for token, piece in enumerate(PIECES)})
    return Trace.of([header, pieces, e.Prefill(e.Output([1], [0.9], 0.5), e.Choice(1, 0.9), 0.5, e.CacheLengths(2, 2))])


def add_round(trace, tokens, accepted, own, parents=None):
    """With a tree, `accepted` is how deep the walk goes, always by the last child."""
    parents = parents or range(-1, len(tokens) - 1)
    guesses = [
        e.Guess(token, parent, 0.5, odds=e.Odds([token], [0.5])) for token, parent in zip(tokens, parents, strict=True)
    ]
    verdicts, tip, kept = [], -1, 0
    while children := [index for index, guess in enumerate(guesses) if guess.parent == tip]:
        verdicts += [e.Verdict(child, kept < accepted and child == children[-1], 0.25) for child in children]
        if kept == accepted:
            break
        tip, kept = children[-1], kept + 1
    length = len(trace.tokens) + 1
    outputs = [e.Output([own, *tokens[:2]], [0.5, 0.25, 0.1][: 1 + len(tokens[:2])], 1.0, 0.7)] * (len(tokens) + 1)
    trace.append(e.Drafted("model", guesses, 0.02, e.CacheLengths(length, length + len(tokens))))
    trace.append(e.Verified(outputs, 0.1, e.CacheLengths(length + len(tokens) + 1, length + len(tokens))))
    trace.append(e.Judged(verdicts, e.Choice(own, 0.5), 0.003))
    trace.append(e.Committed(0.002, e.CacheLengths(length + kept + 1, length + kept)))


def finish(trace):
    trace.append(e.End("length", trace.text))
    trace.append(e.Baseline(list(trace.tokens), 0.5, [0.1] * (len(trace.tokens) - 1)))
    return trace


def random_trace(seed, rounds):
    rng, trace = random.Random(seed), opening()
    for _ in range(rounds):
        tokens = [rng.randrange(len(PIECES)) for _ in range(rng.choice([0, 1, 3, 4, 7, 16]))]
        parents = [rng.randint(-1, index - 1) for index in range(len(tokens))] if rng.random() < 0.3 else None
        add_round(trace, tokens, rng.randint(0, len(tokens)), rng.randrange(len(PIECES)), parents)
    return finish(trace)


def hostile_trace():
    trace = opening("<img src=x> </script>")
    add_round(trace, [7, 8, 9, 10], 3, 11)
    add_round(trace, [5, 6, 7], 2, 8)
    return finish(trace)


traces = st.builds(random_trace, st.integers(0, 10**6), st.integers(0, 12))


def state(frame):
    ref = decisive_token(frame)
    return frame.round, frame.tokens, frame.totals, frame.caches, narrate(frame), ref and explain(frame, ref)
