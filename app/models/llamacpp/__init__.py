"""The back end for GGUF files: llama.cpp does the passes, in a child process."""
