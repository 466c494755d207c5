"""Accuracy and macro precision, recall and F1, averaged over the classes present in the gold labels."""

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurjudge.cases import TASKS, scored_tasks
from neurjudge.errors import NeurJudgeError

METRICS = ("accuracy", "precision", "recall", "f1")
Floats = NDArray[np.float64]


class Outcomes:
    """One task's gold and predicted labels. A case is right when both are the same set.

    Cases with no gold label for the task do not count.
    """

    def __init__(
        self, gold: Sequence[Collection[Hashable]], predicted: Sequence[Collection[Hashable]]
    ) -> None:
        self.counted = [case for case, labels in enumerate(gold) if labels]
        pairs = [(dict.fromkeys(gold[case]), dict.fromkeys(predicted[case])) for case in self.counted]
        self.labels = list(dict.fromkeys(label for side in (0, 1) for pair in pairs for label in pair[side]))
        number = {label: place for place, label in enumerate(self.labels)}

        def entries(sets: Iterable[Iterable[Hashable]]) -> NDArray[np.int64]:
            """[2, n]: cases and labels."""
            found = [(case, number[label]) for case, labels in enumerate(sets) for label in labels]
            return np.array(found, int).reshape(-1, 2).T

        self._entries = (
            entries(true for true, _ in pairs),
            entries(guessed for _, guessed in pairs),
            entries(true.keys() & guessed for true, guessed in pairs),
        )
        self._exact = np.array([true == guessed for true, guessed in pairs], bool)

    def by_label(self, weights: Floats | None = None) -> dict[str, Floats]:
        """Arrays in the order of `labels`. `weights` says how often each case counts."""
        weights = np.ones(len(self._exact)) if weights is None else weights
        support, guesses, hits = (
            np.bincount(labels, weights[cases], len(self.labels)).astype(float)
            for cases, labels in self._entries
        )
        return {
            "support": support,
            "guesses": guesses,
            "precision": 100 * hits / np.maximum(guesses, 1),
            "recall": 100 * hits / np.maximum(support, 1),
            "f1": 200 * hits / np.maximum(guesses + support, 1),
        }

    def scores(self, weights: Floats | None = None) -> dict[str, float]:
        """In percent."""
        labels = self.by_label(weights)
        present = labels["support"] > 0
        macro = {name: float(labels[name][present].mean()) for name in METRICS[1:]}
        return {"accuracy": 100 * float(np.average(self._exact, weights=weights)), **macro}

    def intervals(self) -> dict[str, tuple[float, float]]:
        return bootstrap(self.scores, len(self._exact))


def bootstrap(
    scores: Callable[[Floats | None], dict[str, float]], count: int, samples: int = 1000
) -> dict[str, tuple[float, float]]:
    """95% intervals from resampling the cases, corrected for bias. `scores` takes each case's weight."""
    random = np.random.default_rng(0)
    draws = [
        scores(np.bincount(random.integers(count, size=count), minlength=count).astype(float))
        for _ in range(samples)
    ]
    intervals = {}
    for name, score in scores(None).items():
        # A resample lacks some rare labels, which lifts its macro scores. So keep only their spread.
        values = np.array([draw[name] for draw in draws if name in draw])
        spread = np.percentile(values - values.mean(), [2.5, 97.5])
        low, high = np.clip(score + spread, 0, max(100, values.max()))
        intervals[name] = (float(low), float(high))
    return intervals


def share_interval(percent: float, count: int) -> tuple[float, float]:
    """Wilson's 95% interval, which unlike a bootstrap's has a width at 100%."""
    from scipy.stats import binomtest

    low, high = binomtest(round(percent * count / 100), count).proportion_ci(method="wilson")
    return 100 * float(low), 100 * float(high)


def summarise(outcomes: Sequence[Outcomes], weights: Floats | None = None) -> dict[str, Any]:
    """{"charge": {"accuracy": ...}, "article": ..., "term": ...}, without a task that no case has."""
    summary = {}
    for task, outcome in zip(TASKS, outcomes, strict=True):
        counts = np.ones(len(outcome.counted)) if weights is None else weights[outcome.counted]
        if counts.any():
            summary[task] = {name: round(value, 2) for name, value in outcome.scores(counts).items()}
    return summary


def score_by(summary: dict[str, Any], metric: str) -> float:
    """`metric` is such as term_accuracy, or mean_f1 over the tasks."""
    task, name = metric.split("_")
    if not (tasks := [each for each in scored_tasks(summary) if task in ("mean", each)]):
        raise NeurJudgeError(
            f"No validation case has a label for {metric}. Add some, or change train.metric."
        )
    return fmean(summary[each][name] for each in tasks)
