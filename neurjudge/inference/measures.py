"""A fact's quantities and sentencing circumstances as a short vector."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import pairwise
from math import log1p

import numpy as np
from numpy.typing import NDArray

from neurjudge.corpus.quantities import amounts
from neurjudge.law.circumstances import CIRCUMSTANCES, DISCRETIONARY, OTHER_MONEY, STATUTORY

Floats = NDArray[np.floating]
# A size's logarithm is cut into ramps, so that a linear model can bend where the statute's tiers do:
# 80 and 200 mg of alcohol, 10 and 50 g of heroin, 3,000 and 30,000 yuan stolen.
_KNOTS: dict[tuple[str, Callable[[set[float]], float]], tuple[float, ...]] = {
    ("money", sum): (6, 8, 9, 10, 11, 12, 13, 15, 17),
    ("money", max): (8, 10, 12, 14),
    ("alcohol", max): (4.4, 4.9, 5.3, 7.3),
    ("weight", sum): (0.5, 1.5, 2.4, 3.9, 6, 8),
    ("timber", sum): (2, 3, 4, 6),
    ("land", max): (0, 5),
    ("plants", max): (0, 10),
    ("other money", max): (6, 10, 14),
}
_SIZE_OF_RAMP = [place for place, knots in enumerate(_KNOTS.values()) for _ in knots[1:]]
_STARTS = np.array([knot for knots in _KNOTS.values() for knot in knots[:-1]])
_ENDS = np.array([knot for knots in _KNOTS.values() for knot in knots[1:]])
# Each ramp is from 0 to at most 2. A stored model names its features, so a changed feature needs a new name.
RAMP_NAMES = tuple(
    f"{total.__name__}({kind}):{low}-{high}"
    for (kind, total), knots in _KNOTS.items()
    for low, high in pairwise(knots)
)
FEATURE_NAMES = (*RAMP_NAMES, "log_length", "log_date_count", *STATUTORY, *DISCRETIONARY)
_TYPICAL_LOG_LENGTH = 5.5


def measure(facts: Sequence[str], feature_names: Sequence[str] = FEATURE_NAMES) -> Floats:
    """[B, features], in the order of `feature_names`."""
    sizes = np.array([_log_sizes(fact) for fact in facts])[:, _SIZE_OF_RAMP]
    ramps = (sizes.clip(_STARTS, _ENDS) - _STARTS) / np.maximum((_ENDS - _STARTS) / 2, 1)
    extent = [(log1p(len(fact)) - _TYPICAL_LOG_LENGTH, log1p(fact.count("0月"))) for fact in facts]
    named = [[bool(words.search(fact)) for words in CIRCUMSTANCES] for fact in facts]
    columns = [FEATURE_NAMES.index(name) for name in feature_names]
    return np.hstack([ramps, extent, named]).astype(np.float32).take(columns, axis=1)


def harm_amounts(fact: str) -> dict[str, set[float]]:
    """By kind. A fact often repeats an amount, so each counts once."""
    found = defaultdict(set)
    for kind, size, start, _ in amounts(fact):
        other = kind == "money" and OTHER_MONEY.search(fact[max(0, start - 30) : start])
        found["other money" if other else kind].add(size)
    return found


def _log_sizes(fact: str) -> list[float]:
    found = harm_amounts(fact)
    return [log1p(total(found[kind] or {0})) for kind, total in _KNOTS]
