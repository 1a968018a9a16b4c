"""What runs in the child process. Only these modules import llama_cpp, and none imports torch."""
