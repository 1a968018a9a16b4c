import pytest
from msgspec.structs import replace

from draftscope.app.analysis import diagnosis
from draftscope.app.analysis.advice import advice
from draftscope.app.analysis.diagnosis import diagnose
from draftscope.app.trace import events
from draftscope.app.trace.cursor import last_frame
from draftscope.app.trace.trace import Trace
from tests.timed_traces import as_dflash, chain, retimed
from tests.traces import add_round, finish, opening

PERFECT = (4, 4, 4)
MIXED = (4, 0, 2, 1, 4)
POOR = (1, 0, 1)
F16 = {"parameters": 10**9, "memory_bytes": 2 * 10**9, "layers": 24}
Q4 = F16 | {"memory_bytes": 6 * 10**8, "kernel": "llama.cpp Q4_K_M"}


def changed(trace, prompt=2, judge_s=0.003, **target):
    def change(event):
        match event:
            case events.Header():
                return replace(event, target=replace(event.target, **target), prompt_ids=[0] * prompt)
            case events.Judged():
                return replace(event, seconds=judge_s)
        return event

    return Trace.of(map(change, trace.events))


def run(accepted, draft_s=0.0, verify_s=0.1, target=None, **settings):
    return changed(retimed(chain(*accepted), draft_s, verify_s, **settings), **target or {})


def tree():
    trace = opening()
    for accepted in (2, 2, 2, 1):
        add_round(trace, [0, 1, 2, 3, 4, 5], accepted, own=4, parents=[-1, -1, -1, 2, 2, 2])
    return retimed(finish(trace), draft_s=0.1, branches=3)


def seldom_guessing(**settings):
    trace = opening()
    for guesses in (4, 0, 0, 0) * 3:
        add_round(trace, [0] * guesses, guesses, own=4)
    return retimed(finish(trace), draft_s=0.0, **settings)


CASES = {
    diagnosis.REJECTED_GUESSES: [
        (lambda: run(POOR, 0.04), "Lower Guesses, or set it to auto"),
        (lambda: run(POOR, 0.04, k="auto"), "Try a drafter that is accepted more often. The Lab's “Will it pay?”"),
        (lambda: run((0, 0, 0), 0.02), "doesn't pay here. Try a drafter that is accepted more often"),
        (lambda: run((0, 0, 0), 0.5), "Set Guesses to auto, which stops"),
        (lambda: run((0, 0, 0), 0.5, k="auto"), "no single change"),
        (lambda: run(POOR, 0.04, server="mine"), "Have the server make fewer guesses"),
        (lambda: run((0, 0, 0), 0.5, server="mine"), "Switch the server's speculation off"),
        (lambda: run(POOR, 0.0, 0.3, Q4), "on llama.cpp's kernels, probably because the weights are quantized"),
        (tree, "Lower Tree nodes"),
    ],
    diagnosis.DRAFTING: [
        (lambda: run(PERFECT, 0.1), "Quantize the drafter"),
        (lambda: run(PERFECT, 0.1, draft_int8=True), "such as an MTP head or lookup"),
        (lambda: run(PERFECT, 0.1, drafter="mtp", draft_int8=True, k="auto"), "such as lookup"),
        (lambda: run(PERFECT, 0.1, drafter="custom"), "Make your drafter quicker"),
        (lambda: run(PERFECT, 0.01), "raise Guesses"),
    ],
    diagnosis.BLOCKS: [
        (lambda: as_dflash(run(PERFECT, 0.1)), "A block costs the same"),
        (lambda: as_dflash(run(PERFECT, 0.1, k="auto", draft_int8=True)), "wouldn't make a block cheaper"),
    ],
    diagnosis.WIDENING: [
        (
            lambda: run(PERFECT, 0.1, 0.5, Q4),
            "costs 5.0 plain ones on llama.cpp's kernels, probably because the weights are quant",
        ),
        (lambda: run(PERFECT, 0.1, 0.5, Q4, kernels="stock"), "quantized. Set Guesses to auto"),
        (lambda: run(PERFECT, 0.0, 0.3, F16 | {"experts": 32}), "because more tokens read more experts."),
        (lambda: run(PERFECT, 0.0, 0.3, F16 | {"prompt": 8000}), "because each guess attends to 8,007 tokens."),
        (lambda: run(PERFECT, 0.0, 0.3, F16, kernels="stock"), "Set Kernels to auto"),
        (lambda: run(PERFECT, 0.0, 0.3, F16), "plain ones. The Lab's “Will it pay?”"),
        (lambda: run(PERFECT, 0.0, 0.115, Q4), "raise Guesses"),
    ],
    diagnosis.ACCEPTED_GUESSES: [
        (lambda: run(PERFECT, 0.0, 0.15, server="mine", lacks=("phase times",)), "Have the server make more"),
    ],
    diagnosis.OVERHEAD: [
        (lambda: run(MIXED, target={"judge_s": 0.1}, rule="custom"), "Your own rule does the judging"),
        (lambda: run(MIXED, target={"judge_s": 0.1}), "matters less beside a larger one"),
        (lambda: seldom_guessing(drafter="lookup"), "75% of the rounds that had no guess: a lookup needs text"),
        (lambda: seldom_guessing(draft_p_min=0.9), "Try a lower Least confidence"),
    ],
}


@pytest.mark.parametrize(
    ("loss", "trace", "expected"),
    [(loss, *case) for loss, cases in CASES.items() for case in cases],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_the_advice_follows_from_the_main_loss(loss, trace, expected):
    found = diagnose(last_frame(trace()))
    assert found.main_loss.name == loss
    assert expected in advice(found)
    assert "drafter" not in advice(found) or loss != diagnosis.WIDENING


def test_too_many_guesses_for_the_pass_are_lowered():
    trace = retimed(chain(8, 8, 8, guesses=8), 0.0, 0.7, k=8)
    trace.append(events.Widths({1: 1.0, 4: 1.1, 9: 7.0}))
    assert advice(diagnose(last_frame(trace))).endswith("plain ones. Lower Guesses, or set it to auto.")


@pytest.mark.parametrize(
    ("expected", "names"),
    [
        ("Lower Guesses", ["losing", "ways-eagle3", "ways-mtp"]),
        ("raise Guesses", ["mtp", "oracle", "sky-one", "lookup"]),
        ("accepted more often", ["sky", "sky-blind", "story"]),
        ("A cheaper drafter", ["light", "ways-model"]),
        ("Lower Tree nodes", ["tree"]),
    ],
)
def test_the_recordings_advice_agrees_with_the_formula(recording, expected, names):
    for name in names:
        found = diagnose(last_frame(recording(name)))
        formula = found.formula
        assert expected in advice(found), name
        assert expected != "Lower Guesses" or formula.best_guesses < formula.guesses
        assert expected != "raise Guesses" or formula.best_guesses > formula.guesses
