"""The network. Needs only torch, transformers and numpy."""
