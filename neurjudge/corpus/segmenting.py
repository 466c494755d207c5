"""Chinese text into words."""

import logging
from collections.abc import Iterable
from importlib import import_module

from neurjudge.config.settings import Segmenter


def segment(texts: Iterable[str], segmenter: Segmenter) -> list[list[str]]:
    library = import_module(segmenter)  # not at the top, because each loads its own dictionary
    if segmenter == "jieba":
        library.setLogLevel(logging.WARNING)
    return [[word for word in library.cut(text) if word != " "] for text in texts]
