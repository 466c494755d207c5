"""The ids of amount tokens, which the tokenizer writes and the encoder reads.

An id encodes a kind and a quantized log10 of the value, so that token ids remain a model's only input.
Saved models depend on every constant here.
"""

import math

# Each kind with the text from which its embedding starts.
AMOUNT_KINDS = {
    "money": "元",
    "alcohol": "毫克",
    "weight": "克",
    "timber": "立方米",
    "land": "亩",
    "plants": "株",
}
MIN_EXPONENT, MAX_EXPONENT = -2, 10
BINS_PER_DECADE = 100  # neighbouring bins differ by 2.3%
BIN_COUNT = (MAX_EXPONENT - MIN_EXPONENT) * BINS_PER_DECADE
AMOUNT_ID_COUNT = len(AMOUNT_KINDS) * BIN_COUNT
_KIND_INDEX = {kind: index for index, kind in enumerate(AMOUNT_KINDS)}


def encode_amount(kind: str, value: float) -> int:
    """Return the id's offset from the first amount id. Values outside the exponents' range are clamped."""
    exponent = math.log10(max(value, 10.0**MIN_EXPONENT))
    bin_index = min(round((exponent - MIN_EXPONENT) * BINS_PER_DECADE), BIN_COUNT - 1)
    return _KIND_INDEX[kind] * BIN_COUNT + bin_index
