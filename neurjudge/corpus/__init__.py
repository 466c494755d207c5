"""Reading, cleaning, segmenting and tokenizing cases."""
