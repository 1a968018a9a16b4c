"""Whole layers compiled by numba."""

import draftscope.app.models.pytorch.kernels.compiled  # noqa: F401 (sets numba up before it is imported)
