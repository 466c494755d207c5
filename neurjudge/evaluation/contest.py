"""The CAIL2018 contest's answer format and its three scores."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from neurjudge.cases import Case, Reject, Verdict
from neurjudge.corpus.files.text import HEAD_BYTES, encoding_of
from neurjudge.errors import NeurJudgeError
from neurjudge.evaluation.metrics import Floats, Outcomes
from neurjudge.inference.submission import read_answer
from neurjudge.law import catalogue
from neurjudge.law.terms import closeness, outcome
from neurjudge.storage import Location


def contest_scores(
    charges: Outcomes, articles: Outcomes, terms: Sequence[float], weights: Floats | None = None
) -> dict[str, float]:
    """In percent. `terms` is each case's closeness."""
    return {
        "charge": _mean_of_f1s(charges, len(catalogue.charges()), weights),
        "article": _mean_of_f1s(articles, len(catalogue.articles()), weights),
        "term": 100 * float(np.average(terms, weights=weights)),
    }


def term_closeness(true: Sequence[int], predicted: Sequence[int]) -> list[float]:
    return closeness(np.array(true), np.array(predicted)).tolist()


def _mean_of_f1s(outcomes: Outcomes, classes: int, weights: Floats | None) -> float:
    """Micro and macro. The contest gives a full score for a class that is neither present nor predicted."""
    labels = outcomes.by_label(weights)
    involved = labels["support"] + labels["guesses"]
    macro = (labels["f1"].sum() + 100 * (classes - np.count_nonzero(involved))) / classes
    return float((labels["f1"] @ involved / involved.sum() + macro) / 2)


def score_submission(submission: Location, cases: Iterable[Case | Reject]) -> dict[str, Any]:
    """Of any system's answers, which stand in the cases' order."""
    gold = []
    for case in cases:
        verdict = case.verdict if isinstance(case, Case) else None
        if not verdict or not (verdict.charges and verdict.articles) or verdict.months is None:
            reason = case.reason if isinstance(case, Reject) else "it lacks a charge, an article or a term"
            raise NeurJudgeError(f"The gold case at {case.place} cannot be scored: {reason}.")
        gold.append(verdict)
    answers = list(_answers(submission))
    if len(answers) != len(gold) or not gold:
        raise NeurJudgeError(f"{submission} has {len(answers):,} answers for {len(gold):,} cases.")
    scores = contest_scores(
        Outcomes([v.charges for v in gold], [v.charges for v in answers]),
        Outcomes([v.articles for v in gold], [v.articles for v in answers]),
        term_closeness(
            *([outcome(v.months or 0, v.life, v.death) for v in side] for side in (gold, answers))
        ),
    )
    return {"cases": len(gold), "contest": {task: round(score, 2) for task, score in scores.items()}}


def _answers(submission: Location) -> Iterator[Verdict]:
    content = submission.read_bytes()
    lines = content.decode(encoding_of(content[:HEAD_BYTES]), "replace").lstrip("\ufeff").splitlines()
    for number, line in enumerate(lines, 1):
        if line.strip("\x1a \t"):
            try:
                yield read_answer(json.loads(line))
            except (ValueError, KeyError, TypeError, OverflowError) as error:
                raise NeurJudgeError(
                    f"Line {number} of {submission} is not a contest answer. Write the contest's ids "
                    'and whole months, as in {"accusation": [190], "articles": [58], "imprisonment": 6}.'
                ) from error
