"""The eleven term classes that TopJudge, LADAN and NeurJudge share, and terms in months."""

from bisect import bisect_left

import numpy as np
from numpy.typing import NDArray

# The longest term, in months, of classes 10 down to 2. Class 1 is anything longer.
_LONGEST = (0, 6, 9, 12, 24, 36, 60, 84, 120)

MOST_MONTHS, LIFE, DEATH = 300, 301, 302  # the last three outcomes
_STEPS = (0.2, 0.4, 0.6, 0.8, 1.0)  # of distance in log months, at each of which the contest's score falls

TERM_LABELS = (
    "无期徒刑或死刑",
    "120个月以上",
    "85-120个月",
    "61-84个月",
    "37-60个月",
    "25-36个月",
    "13-24个月",
    "10-12个月",
    "7-9个月",
    "1-6个月",
    "0个月",
)


def known_term(months: int | None, life: bool, death: bool) -> tuple[int, ...]:
    """The term's class, or nothing where a case gives no term."""
    return () if months is None else (term_class(months, life, death),)


def term_class(months: int, life: bool = False, death: bool = False) -> int:
    """A death or life flag outranks the months that sometimes come with it."""
    return 0 if life or death else 10 - bisect_left(_LONGEST, months)


def outcome(months: int, life: bool = False, death: bool = False) -> int:
    """A term as one number, in order of severity."""
    return DEATH if death else LIFE if life else min(months, MOST_MONTHS)


def outcome_class(term: int) -> int:
    return term_class(term, term >= LIFE)


def closeness(true: NDArray[np.integer], predicted: NDArray[np.integer]) -> NDArray[np.float64]:
    """The CAIL2018 contest's score for terms as outcomes, from 0 to 1."""
    distance = np.abs(np.log1p(true) - np.log1p(predicted))
    score = 1 - np.searchsorted(_STEPS, distance) / len(_STEPS)
    return np.where(np.maximum(true, predicted) >= LIFE, true == predicted, score)
