"""The back end for safetensors checkpoints, on torch and transformers."""
