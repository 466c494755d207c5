"""From the scores of B cases to their labels and probabilities, within the law.

Each task has several views, [B, labels] each. Their weighted sum is its logits.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from neurjudge.inference.blend import Flags, Reading
from neurjudge.inference.calibration import Calibration
from neurjudge.inference.description import NO_ARTICLE
from neurjudge.inference.measures import Floats
from neurjudge.inference.model import Model
from neurjudge.inference.ngrams import Codes
from neurjudge.law.lawful import is_lawful, longest_term
from neurjudge.law.terms import DEATH, TERM_LABELS, outcome_class

OUTCOMES = np.arange(DEATH + 1)
IN_CLASS = np.eye(len(TERM_LABELS), dtype=np.float32)[[outcome_class(term) for term in range(DEATH + 1)]]
_PRIOR_CASES = 10  # how far a charge's months within a class lean on those of all charges
_TINY = 1e-30


@dataclass(frozen=True)
class Scores:
    network: Sequence[Floats]  # log-probabilities of the charge, article and term: -inf where ruled out
    blend: Reading | None
    assumed: Flags  # [B]
    vectors: Floats  # h^d

    @classmethod
    def from_network(cls, model: Model, facts: Sequence[str], outputs: Sequence[Floats]) -> Self:
        """Add the blend's scores for `facts` to the `outputs` of `Judge.run_network`."""
        *network, vectors = outputs
        blend = model.blend.read(facts, model.feature_names) if model.blend else None
        return cls(network, blend, np.zeros(len(facts), bool), vectors)


@dataclass(frozen=True)
class Choice:
    """One task's labels, [B, labels] each."""

    chances: Floats
    chosen: Flags
    views: list[Floats]  # that gave the chances


class Weigher:
    def __init__(self, model: Model, calibration: Calibration | None = None) -> None:
        self._blend, self._lawful = model.blend, model.settings.model.lawful
        self.calibration = calibration or Calibration.before_fitting(
            len(model.labels.charges), model.blend is not None, self._lawful
        )
        self.charges, self.articles = list(model.labels.charges), list(model.labels.articles)
        self.pairs = np.array(
            [[is_lawful(c, a) or not self._lawful for a in self.articles] for c in self.charges]
        )

    def charge_views(self, scores: Scores) -> list[Floats]:
        """Under the law, an article's score also speaks for the charges that it may stand with."""
        views = [_finite(scores.network[0]), *([scores.blend.charges] if scores.blend else [])]
        if self._lawful:
            articles, starts = self._articles_by_charge
            views += [np.maximum.reduceat(v[:, articles], starts, 1) for v in self.article_views(scores)]
        return views

    def article_views(self, scores: Scores) -> list[Floats]:
        return [_finite(scores.network[1]), *([scores.blend.articles] if scores.blend else [])]

    def term_views(self, scores: Scores, charges: Flags) -> list[Floats]:
        blended = self._blend.term_scores(scores.blend, charges) if self._blend and scores.blend else []
        return [scores.network[2], *blended]

    def charge_logits(self, scores: Scores) -> Floats:
        logits = weighted(self.calibration.charge, self.charge_views(scores))
        return np.where(np.isfinite(scores.network[0]), logits, -np.inf)

    def choose(self, scores: Scores) -> tuple[Choice, Choice]:
        """The charges, then for each the likeliest article that the law gives it, and any further ones."""
        calibration, blend = self.calibration, scores.blend
        shares = softmax(self.charge_logits(scores))
        first = np.eye(len(self.charges), dtype=bool)[shares.argmax(1)]
        charges = self._choice(
            scores, shares, first, blend.charges if blend else None, calibration.charge_presence
        )

        allowed = np.isfinite(scores.network[1])
        odds = softmax(np.where(allowed, weighted(calibration.article, self.article_views(scores)), -np.inf))
        odds = np.maximum(odds, _TINY).astype(np.float64) * allowed
        totals = odds @ self.pairs.T  # [B, charges]
        shares = (odds * ((shares / np.maximum(totals, _TINY)) @ self.pairs)).astype(np.float32)
        cases, labels = np.nonzero(charges.chosen & (totals > 0))
        first = np.zeros_like(allowed)
        first[cases, (odds[cases] * self.pairs[labels]).argmax(1)] = True
        given = scores.assumed & (allowed.sum(1) == 1)  # stands even against the law
        shares[given], first[given] = allowed[given], allowed[given]
        lawful = charges.chosen @ self.pairs
        presence = calibration.article_presence
        return charges, self._choice(
            scores, shares, first, blend.articles if blend else None, presence, lawful
        )

    def outcomes(self, scores: Scores, charges: Flags, articles: Flags) -> Floats:
        """[B, outcomes]: the term's distribution, up to the longest that the labels allow."""
        classes = softmax(weighted(self.calibration.term, self.term_views(scores, charges)))
        months = (charges / charges.sum(1, keepdims=True)).astype(np.float32) @ self._within_class
        spread = np.maximum(classes, _TINY) @ IN_CLASS.T * months
        longest = [
            self._longest(*labels) if self._lawful or assumed else DEATH
            for *labels, assumed in zip(charges, articles, scores.assumed, strict=True)
        ]
        spread *= np.array(longest)[:, None] >= OUTCOMES
        return spread / spread.sum(1, keepdims=True)

    def leanings(self, scores: Scores, charges: Flags) -> tuple[Floats, Floats]:
        """For each case the log-odds of these charges, and under them how severe a term is expected."""
        logits = self.charge_logits(scores)
        inside, outside = (np.logaddexp.reduce(logits[:, side], 1) for side in (charges, ~charges))
        views = self.term_views(scores, np.broadcast_to(charges, logits.shape))
        severity = -softmax(weighted(self.calibration.term, views)) @ np.arange(len(TERM_LABELS))
        return np.asarray(inside - np.nan_to_num(outside, neginf=0)), severity

    def _choice(
        self,
        scores: Scores,
        shares: Floats,
        first: Flags,
        margins: Floats | None,
        weights: Floats,
        lawful: Flags | bool = True,
    ) -> Choice:
        bounded = shares.clip(1e-6, 1 - 1e-6)
        views = [np.log(bounded / (1 - bounded)), first.astype(np.float32), np.ones_like(shares)]
        views += [] if margins is None else [margins]
        chances = sigmoid(weighted(weights, views)) * (shares > 0)
        if not self.calibration.several:
            chances /= chances.sum(1, keepdims=True).clip(1)
        chances = np.where(scores.assumed[:, None], shares, chances)
        further = (chances > 0.5) & lawful & ~scores.assumed[:, None] & self.calibration.several
        return Choice(chances, first | further, views)

    def _longest(self, charges: Flags, articles: Flags) -> int:
        names = tuple(self.charges[place] for place in np.flatnonzero(charges))
        numbers = (self.articles[place] for place in np.flatnonzero(articles))
        return longest_term(names, tuple(number for number in numbers if number != NO_ARTICLE))

    @cached_property
    def _articles_by_charge(self) -> tuple[Codes, Codes]:
        """Each charge's articles in one row, and where each charge's start. One with none gets them all."""
        pairs = self.pairs | ~self.pairs.any(1, keepdims=True)
        return np.nonzero(pairs)[1], np.cumsum([0, *pairs.sum(1)[:-1]])

    @cached_property
    def _within_class(self) -> Floats:
        """[charges, outcomes]: each outcome's share of its class."""

        def shares(counts: Floats) -> Floats:
            return counts / (counts @ IN_CLASS @ IN_CLASS.T)

        counts = self.calibration.months
        return shares(counts + _PRIOR_CASES * shares(counts.sum(0) + 0.01))


def interval(spread: Floats, tail: float) -> tuple[Codes, Codes]:
    """The first and last outcome of each row that have more than `tail` at or beyond them."""
    below, above = spread.cumsum(1), spread[:, ::-1].cumsum(1)
    return (below > tail).argmax(1), DEATH - (above > tail).argmax(1)


def weighted(weights: Floats, views: Sequence[Floats]) -> Floats:
    return np.einsum("v,v...->...", weights, np.stack(views))


def softmax(logits: Floats) -> Floats:
    odds = np.exp(logits - logits.max(1, keepdims=True))
    return odds / odds.sum(1, keepdims=True)


def sigmoid(logits: Floats) -> Floats:
    return 1 / (1 + np.exp(-logits.clip(-50, 50)))


def _finite(scores: Floats) -> Floats:
    return np.where(np.isfinite(scores), scores, np.log(_TINY, dtype=np.float32))
