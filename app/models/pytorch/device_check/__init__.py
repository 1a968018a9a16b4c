"""No GPU is trusted blindly: a model on one must first match transformers' own forward pass on the CPU."""
