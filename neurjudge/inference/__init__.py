"""The model folder and the one path from text to judgment."""
