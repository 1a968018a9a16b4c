"""Llama-style layers for the lean forward pass and for heads."""
