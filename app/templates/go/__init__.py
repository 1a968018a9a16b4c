"""The part of Go's text/template in which Ollama's chat templates are written."""
