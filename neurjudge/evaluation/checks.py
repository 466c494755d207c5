"""`evaluate --checks`: every figure with its 95% interval, and the checks that judge cases again."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from neurjudge.cases import TASKS, Case, Reject
from neurjudge.evaluation.behaviour import check_behaviour
from neurjudge.evaluation.evaluate import Evaluation
from neurjudge.evaluation.faithfulness import check_faithfulness
from neurjudge.evaluation.metrics import Floats, bootstrap, score_by, share_interval, summarise
from neurjudge.evaluation.reliability import Reliability
from neurjudge.inference.judge import Judge

DEFAULT_CASES = 200
_EXPLAINED_SHARE = 0.2  # evidence costs some thirty judgments a case
_SPELLED = {
    "calibration_error": "calibration error of the charge (ECE), points",
    "answered": "cases answered, %",
    "answered_accuracy": "first charge right among the answered, %",
    "abstains_on_unknown_charges": "abstains on charges that it lacks, %",
    "interval_coverage": "terms inside the 80% interval, %",
    "larger_theft_not_shorter": "a theft 100 times larger gets no shorter term, %",
    "larger_theft_longer": "a theft 100 times larger gets a longer term, %",
    **{f"contest_{task}": f"contest score, {task}" for task in TASKS},
    **{f"{task}_evidence": f"evidence moves the {task}, times random clauses" for task in TASKS},
    **{f"{task}_accuracy": f"{task} accuracy, %" for task in TASKS},
    **{f"{task}_f1": f"{task} macro-F1, %" for task in (*TASKS, "mean")},
    **{
        f"other_{what}_{effect}": f"other {what}: {words}"
        for what in ("names", "places", "dates", "sex")
        for effect, words in (
            ("keep_charge", "same charge, %"),
            ("keep_term", "same term class, %"),
            ("move_months", "mean move in months"),
        )
    },
}


@dataclass(frozen=True)
class Figure:
    value: float
    interval: tuple[float, float]
    cases: int


def spelled(name: str) -> str:
    return _SPELLED[name]


def run_checks(
    judge: Judge, evaluation: Evaluation, cases: Iterable[Case | Reject], most: int
) -> dict[str, Figure]:
    """`cases` are those of the evaluation, again. Up to `most` of them are changed and judged anew."""
    count = len(evaluation.gold)
    figures = _resampled(partial(_label_scores, evaluation), count)
    figures |= _resampled(Reliability(evaluation.answers).scores, count)
    if evaluation.contest():
        figures |= {f"contest_{task}": f for task, f in _resampled(evaluation.contest, count).items()}

    sample = np.random.default_rng(0).permutation(count)[:most].tolist()
    facts = [case.fact for case in evaluation.find_again(cases, sample).values()]
    for name, values in check_behaviour(judge, facts).items():
        if name.endswith("months"):
            figures |= _resampled(partial(_mean, name, values), len(values))
        else:
            share = float(np.mean(values))
            figures[name] = _figure(share, share_interval(share, len(values)), len(values))
    explained = facts[: max(1, round(_EXPLAINED_SHARE * len(facts)))]
    for task, moves in check_faithfulness(judge, explained).items():
        figures |= _resampled(partial(_ratio, f"{task}_evidence", moves), len(moves))
    return figures


def _resampled(scores: Callable[[Floats | None], dict[str, float]], count: int) -> dict[str, Figure]:
    intervals = bootstrap(scores, count)
    return {name: _figure(value, intervals[name], count) for name, value in scores(None).items()}


def _figure(value: float, interval: tuple[float, float], cases: int) -> Figure:
    return Figure(round(value, 2), (round(interval[0], 2), round(interval[1], 2)), cases)


def _label_scores(evaluation: Evaluation, weights: Floats | None) -> dict[str, float]:
    summary = summarise(evaluation.outcomes, weights)
    scores = {f"{task}_{name}": each[name] for task, each in summary.items() for name in ("accuracy", "f1")}
    return scores | ({"mean_f1": score_by(summary, "mean_f1")} if summary else {})


def _mean(name: str, values: list[float], weights: Floats | None) -> dict[str, float]:
    return {name: float(np.average(values, weights=weights))}


def _ratio(name: str, moves: Floats, weights: Floats | None) -> dict[str, float]:
    marked, drawn = np.average(moves, 0, weights)
    return {name: float(marked / max(drawn, 1e-6))}
