"""Fitting a calibration to cases that the model was not trained on."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from neurjudge.inference.blend import Flags
from neurjudge.inference.calibration import ANSWERED_ACCURACY, INTERVAL_SHARE, Calibration
from neurjudge.inference.measures import Floats
from neurjudge.inference.model import Model
from neurjudge.inference.weighing import OUTCOMES, Choice, Scores, Weigher, sigmoid, weighted
from neurjudge.training.sampling import Sample

_PULL = 1.0  # towards the starting weights, in nats for a squared step of 1
_SEVERAL_SHARE = 0.02  # of the cases. Fewer with several labels are noise
_RULED_OUT = -1e4


def calibrate(model: Model, scores: Scores, held_out: Sample, trained: Sample) -> Calibration:
    """Each step is fitted to what the steps before it predict, as it will be used."""
    lawful = model.settings.model.lawful
    start = Weigher(model, model.calibration).calibration
    timed = trained.outcomes >= 0
    counts = np.maximum(trained.charges.sum(1), trained.articles.sum(1))
    months = (
        trained.charges[timed].T.astype(np.float32)
        @ np.eye(len(OUTCOMES), dtype="f")[trained.outcomes[timed]]
    )
    several = start.several or (lawful and bool((counts > 1).mean() >= _SEVERAL_SHARE))
    weigher = Weigher(
        model, replace(start, months=start.months + months, several=several, cases=len(held_out.facts))
    )

    def settle(**fitted: Floats | float) -> tuple[Choice, Choice]:
        weigher.calibration = replace(weigher.calibration, **fitted)  # type: ignore[arg-type]
        return weigher.choose(scores)

    possible = held_out.charges @ weigher.pairs
    charges, _ = settle(
        charge=_fit_shares(weigher.charge_views(scores), held_out.charges, start.charge),
        article=_fit_shares(weigher.article_views(scores), held_out.articles, start.article, possible),
    )
    _, articles = settle(charge_presence=_fit_presence(charges, held_out.charges, start.charge_presence))
    charges, articles = settle(
        article_presence=_fit_presence(articles, held_out.articles, start.article_presence),
        term=_fit_shares(weigher.term_views(scores, charges.chosen), held_out.terms, start.term),
    )
    spread = weigher.outcomes(scores, charges.chosen, articles.chosen)
    return replace(
        weigher.calibration,
        tail=_tail(spread, held_out, start.tail),
        least_confidence=_least_confidence((charges.chances * charges.chosen).max(1)),
    )


def _fit_shares(views: Sequence[Floats], gold: Flags, start: Floats, possible: Flags | bool = True) -> Floats:
    """By likelihood. No weight is negative, so no view can be turned against itself."""
    gold = gold & possible
    rows = gold.any(1)
    stacked, targets = np.stack(views)[:, rows].astype(float), gold[rows] / gold[rows].sum(1, keepdims=True)
    offset = np.where(np.broadcast_to(possible, gold.shape)[rows], 0, _RULED_OUT)

    def loss(weights: Floats) -> tuple[float, Floats]:
        logs = log_softmax(np.tensordot(weights, stacked, 1) + offset, axis=1)
        return -(targets * logs).sum(), np.tensordot(stacked, np.exp(logs) - targets, 2)

    return _minimise(loss, start, [0.01, *[0] * (len(start) - 1)]) if rows.any() else start


def _fit_presence(choice: Choice, gold: Flags, start: Floats) -> Floats:
    rows = gold.any(1)
    views, present = [view[rows].astype(float) for view in choice.views], gold[rows]

    def loss(weights: Floats) -> tuple[float, Floats]:
        logits = weighted(weights, views)
        surprise = np.logaddexp(0, np.where(present, -logits, logits)).sum()
        return surprise, np.tensordot(np.stack(views), sigmoid(logits) - present, 2)

    return _minimise(loss, start, [0.01, 0, None, 0][: len(start)])


def _minimise(
    loss: Callable[[Floats], tuple[float, Floats]], start: Floats, least: Sequence[float | None]
) -> Floats:
    def pulled(weights: Floats) -> tuple[float, Floats]:
        value, slope = loss(weights)
        return value + _PULL * float(((weights - start) ** 2).sum()), slope + 2 * _PULL * (weights - start)

    found = minimize(pulled, start.astype(float), jac=True, bounds=[(low, None) for low in least])
    return found.x.astype(np.float32)


def _tail(spread: Floats, held_out: Sample, start: float) -> float:
    """Split conformal prediction: the largest tail whose intervals hold enough of the true terms."""
    rows = np.flatnonzero(held_out.outcomes >= 0)
    if len(rows) < 1 / (1 - INTERVAL_SHARE):
        return start
    spread, true = spread[rows], held_out.outcomes[rows, None]
    beyond = np.minimum((spread * (true >= OUTCOMES)).sum(1), (spread * (true <= OUTCOMES)).sum(1))
    return float(np.quantile(beyond, 1 - INTERVAL_SHARE, method="weibull").clip(1e-4, 0.49))


def _least_confidence(confidence: Floats) -> float:
    """Answers down to where the answered cases are still expected to be right often enough."""
    ranked = np.sort(confidence)[::-1]
    enough = ranked[ranked.cumsum() >= ANSWERED_ACCURACY * np.arange(1, len(ranked) + 1)]
    return float(np.clip(enough.min(initial=ANSWERED_ACCURACY), 0.5, None))
