"""The linear models that stand beside the network: one over n-grams, and two for the term."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from neurjudge.inference.measures import Floats, measure
from neurjudge.inference.ngrams import Codes, count_ngrams, weigh_ngrams
from neurjudge.law.terms import TERM_LABELS

Flags = NDArray[np.bool_]
_SEVERITY_KNOTS, _SEVERITY_STEP = np.arange(1, 5.4, 0.4), 0.4  # in log months


@dataclass(frozen=True)
class Reading:
    """What the blend makes of B facts before their charges are known."""

    charges: Floats  # margins, [B, charges]: above 0 the label is there, and at -1 it is not
    articles: Floats
    terms: Floats
    severity: Floats  # [B], the wording's share of the log months
    measures: Floats


@dataclass(frozen=True)
class Blend:
    ngrams: Codes
    ngram_weights: Floats
    margins: NDArray[np.float16]  # [ngrams, charges + articles + terms + 1 for the severity]
    biases: Floats
    by_measures: Floats  # [charges, measures + 2, terms + 1 for the severity]
    by_severity: Floats  # [ramps + charges, terms]
    cases: Floats  # that each column of `margins` was fitted on: those with its label, or with any term

    def read(self, facts: Sequence[str], feature_names: Sequence[str]) -> Reading:
        bags = weigh_ngrams(list(map(count_ngrams, facts)), self.ngrams, self.ngram_weights)
        used, columns = np.unique(bags.columns, return_inverse=True)
        sums = torch.nn.functional.embedding_bag(
            torch.from_numpy(columns),
            torch.from_numpy(self.margins[used]).float(),
            torch.from_numpy(bags.offsets),
            mode="sum",
            per_sample_weights=torch.from_numpy(bags.values),
            include_last_offset=True,
        )
        ends = [len(self.by_measures), -len(TERM_LABELS) - 1, -1]
        charges, articles, terms, severity = np.split(sums.numpy() + self.biases, ends, axis=1)
        return Reading(charges, articles, terms, severity[:, 0], measure(facts, feature_names))

    def term_scores(self, reading: Reading, charges: Flags) -> list[Floats]:
        """Three views, [B, terms] each: of the wording, of the measures, and of the severity, a scale."""
        shares, inputs = term_inputs(reading.measures, charges)
        cases, labels = np.nonzero(charges)
        scores = np.zeros((len(charges), self.by_measures.shape[2]), np.float32)
        each = np.einsum("cm,cmt->ct", inputs[cases], self.by_measures[labels])
        np.add.at(scores, cases, shares[cases, labels, None] * each)
        ordinal = severity_inputs(scores[:, -1] + reading.severity, shares) @ self.by_severity
        return [reading.terms, scores[:, :-1], ordinal]


def term_inputs(measures: Floats, charges: Flags) -> tuple[Floats, Floats]:
    """Each charge's share of a case, and its measures with a constant and whether it has several."""
    count = charges.sum(1, keepdims=True)
    inputs = np.hstack([measures, np.full(count.shape, 2), count > 1])
    return (charges / count.clip(1)).astype(np.float32), inputs.astype(np.float32)


def severity_inputs(severity: Floats, shares: Floats) -> Floats:
    ramps = (severity[:, None] - _SEVERITY_KNOTS).clip(0, _SEVERITY_STEP) * 2 / _SEVERITY_STEP
    return np.hstack([ramps, shares]).astype(np.float32)
