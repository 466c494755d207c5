"""Whether the probabilities, the intervals and the abstentions can be trusted."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from neurjudge.cases import Judgment, Sentence, Verdict
from neurjudge.evaluation.metrics import Floats
from neurjudge.inference.description import LabelSet
from neurjudge.law.terms import DEATH, LIFE, outcome

_BINS = 15


class Answer(NamedTuple):
    """What the scores beyond the labels need of one judgment. -1 stands for a label that is not given."""

    confidence: float
    right: int  # whether the court named the first charge
    abstain: bool
    unknown: bool  # whether the model lacks all of the court's charges
    term: int  # as outcomes
    true_term: int
    low: int
    high: int

    @classmethod
    def of(cls, judgment: Judgment, verdict: Verdict, labels: LabelSet) -> Self:
        first, term = judgment.charges[0], judgment.term
        right = int(first.name in verdict.charges) if verdict.charges else -1
        unknown = bool(verdict.charges) and labels.charges.keys().isdisjoint(verdict.charges)
        terms = (-1, -1, -1, -1)
        if term and verdict.months is not None:
            low, high = term.interval
            true = outcome(verdict.months, verdict.life, verdict.death)
            terms = (outcome_of(term), true, LIFE if low is None else low, DEATH if high is None else high)
        return cls(first.probability, right, judgment.abstain, unknown, *terms)


def outcome_of(term: Sentence) -> int:
    return outcome(term.months or 0, term.life, term.death)


class Reliability:
    def __init__(self, answers: Sequence[Answer]) -> None:
        self._columns = np.array(answers, float).T

    def scores(self, weights: Floats | None = None) -> dict[str, float]:
        """In percent, as far as the cases allow each. The calibration error is the ECE, over 15 bins."""
        confidence, right, abstain, unknown, _, true, low, high = self._columns
        weights = np.ones(len(right)) if weights is None else weights
        charged = weights * (right >= 0)
        bins = np.minimum(confidence * _BINS, _BINS - 1).astype(int)
        gaps = np.bincount(bins, charged * (confidence - right), _BINS)
        shares = {
            "calibration_error": (np.sign(gaps)[bins] * (confidence - right), charged),
            "answered": (1 - abstain, weights),
            "answered_accuracy": (right, charged * (1 - abstain)),
            "abstains_on_unknown_charges": (abstain, weights * unknown),
            "interval_coverage": ((low <= true) & (true <= high), weights * (true >= 0)),
        }
        return {
            name: 100 * float(np.average(values, weights=counts))
            for name, (values, counts) in shares.items()
            if counts.any()
        }
