"""Kernels: matrix products, attention and norms. They know nothing of models."""
