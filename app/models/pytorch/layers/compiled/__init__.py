"""Whole layers compiled by numba."""

import app.models.pytorch.kernels.compiled  # noqa: F401 (sets numba up before it is imported)
