"""Settings, presets and their checks."""
