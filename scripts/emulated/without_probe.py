"""A pytest plugin that puts the compiled kernel first. Under emulation the probe takes minutes and tells nothing."""

from collections.abc import Iterator

import pytest


@pytest.fixture(scope="session", autouse=True)
def compiled_kernel_first() -> Iterator[None]:
    from draftscope.app.kernels.linear import COMPILED, PORTABLE

    with pytest.MonkeyPatch.context() as patch:
        ranks = {COMPILED.label: 1.0, PORTABLE.label: 2.0}
        patch.setattr("draftscope.app.models.pytorch.probe.kernel_timings", lambda monitor: ranks)
        yield
