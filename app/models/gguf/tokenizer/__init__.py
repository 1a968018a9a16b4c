"""A GGUF file's vocabulary: what both back ends share, and a tokenizer that gives llama.cpp's ids without it."""
