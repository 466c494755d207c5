"""The one function that cleans a fact, for training and prediction alike."""

import re
import unicodedata

# Control characters, zero-width marks, the byte-order mark, and lone surrogates, which UTF-8 cannot hold.
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1b\x7f\xad\u200b-\u200f\u202a-\u202e\u2060\ufeff\ud800-\udfff]")
_NEEDLESS_SPACE = re.compile(r" (?!(?<=[0-9] )[0-9]|(?<=[A-Za-z] )[A-Za-z])")


def clean_fact(text: str) -> str:
    """Full-width forms become plain, and white space goes unless it parts two Latin words or two numbers."""
    text = " ".join(unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)).split())
    text = _NEEDLESS_SPACE.sub("", text)
    # Chinese BERT reads curly quotes and the long dash as unknown tokens.
    for fancy, plain in ('“"', '”"', "‘'", "’'", "—-"):
        text = text.replace(fancy, plain)
    return text
