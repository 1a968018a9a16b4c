"""GGUF files on the lean forward pass and the compiled kernels."""
