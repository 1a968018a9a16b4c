import gc

import pytest


@pytest.fixture(scope="module", autouse=True)
def few_objects():
    """A check looks through the process's objects for generators, and the suite has millions."""
    gc.collect()
    gc.freeze()
