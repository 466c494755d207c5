"""A fact as weighted counts of its characters and pairs of characters."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.int64]
_BITS = 21  # of a Unicode code point
_NUMBER = re.compile(r"\d[\d.]*+(?!周?岁)")  # amounts are read as quantities instead


class Bags(NamedTuple):
    """Rows of unit length, laid out as in a CSR matrix."""

    values: NDArray[np.float32]
    columns: Codes
    offsets: Codes


def count_ngrams(fact: str) -> tuple[Codes, Codes]:
    """The distinct n-grams, each as one number, and how often they occur."""
    characters = np.frombuffer(_NUMBER.sub("0", fact).encode("utf-32-le"), np.uint32).astype(np.int64)
    pairs = characters[:-1] << _BITS | characters[1:]
    return np.unique(np.concatenate([characters, pairs]), return_counts=True)


def weigh_ngrams(counted: Sequence[tuple[Codes, Codes]], known: Codes, weights: NDArray[np.floating]) -> Bags:
    """`known` is sorted, and `weights` says how telling each is."""
    codes, counts = (np.concatenate(part) for part in zip(*counted, strict=True))
    rows = np.repeat(np.arange(len(counted)), [len(each) for each, _ in counted])
    columns = np.searchsorted(known, codes).clip(max=len(known) - 1)
    found = known[columns] == codes
    rows, columns = rows[found], columns[found]
    values = (1 + np.log(counts[found])) * weights[columns]
    values /= np.sqrt(np.bincount(rows, values**2)).clip(1e-9)[rows]
    return Bags(values.astype(np.float32), columns, np.searchsorted(rows, np.arange(len(counted) + 1)))
