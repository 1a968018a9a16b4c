"""Chat templates: from a conversation to a prompt, and from what the model wrote back to a message."""
