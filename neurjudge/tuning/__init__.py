"""What a search tries, what it has found, and how that is shown. `runtime.tuning` runs it."""
