"""The settings' declarations, presets, prompt sets and preferences. Never imports torch."""
