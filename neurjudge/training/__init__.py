"""Batching, the step, the loop and checkpoints. Knows nothing of Ray."""
