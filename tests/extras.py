from importlib.util import find_spec

import pytest


def require_llama_cpp():
    if find_spec("llama_cpp") is None:
        pytest.skip("needs llama-cpp-python, which has no wheels on PyPI and so needs a compiler")
