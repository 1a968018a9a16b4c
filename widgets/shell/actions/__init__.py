"""Everything that the window can do: each action with its label, its keys and the condition that enables it."""
