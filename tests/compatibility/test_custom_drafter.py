"""The documented contract of a user's `draft` function. The `custom` run in test_commands.py takes a tokenizer."""

import json
from pathlib import Path

import pytest

from tests.compatibility.releases import SECOND, read_lines

RUN = "run --target target --kernels portable --prompt abc --max-new-tokens 12 -k 2 --json --drafter-file mine/draft.py"


@pytest.fixture
def run_with(enter, draftscope):
    enter(SECOND)
    Path("mine").mkdir()

    def run_with(source, status=0):
        Path("mine/draft.py").write_text(source)
        return draftscope(RUN, status=status)

    return run_with


def test_it_gets_everything_so_far_and_k_and_may_print_and_import_its_neighbours(run_with):
    Path("mine/neighbour.py").write_text("GUESSES = [5, 6, 7]")
    source = """
import json, sys
from neighbour import GUESSES

def draft(token_ids, k):
    assert type(token_ids) is list and sys.stdin.read() == ""
    print("no part of the JSON")
    with open(__file__ + ".calls", "a") as calls:
        print(json.dumps([token_ids, k]), file=calls)
    return GUESSES
"""
    run = json.loads(run_with(source).out)
    calls = read_lines(Path("mine/draft.py.calls"))
    assert [[*run["prompt_ids"], run["token_ids"][0]], 2] in calls
    assert run["rounds"][0]["drafted"] == [5, 6]


def test_it_may_return_a_list_a_tuple_an_array_a_tensor_or_nothing_to_guess(run_with):
    source = """
import numpy, torch

ANSWERS = iter([[1], (1, 2), numpy.array([3]), torch.tensor([4])])

def draft(token_ids, k):
    return next(ANSWERS, [])
"""
    run = json.loads(run_with(source).out)
    assert [each["drafted"] for each in run["rounds"][:5]] == [[1], [1, 2], [3], [4], []]


@pytest.mark.parametrize(("body", "line"), [("raise KeyError", 2), ("return 'abc'", 1), ("return [64]", 1)])
def test_a_fault_is_reported_with_its_file_and_line(run_with, body, line):
    output = run_with(f"def draft(token_ids, k):\n    {body}\n", status=2)
    assert f"draft.py, line {line}" in output.err
