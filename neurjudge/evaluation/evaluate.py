"""A model's judgments against the courts' verdicts."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from neurjudge.cases import TASKS, Case, Judgment, Place, Reject, Verdict
from neurjudge.corpus.reading import check_mostly_good
from neurjudge.evaluation.contest import contest_scores, term_closeness
from neurjudge.evaluation.metrics import Floats, Outcomes, summarise
from neurjudge.evaluation.reliability import Answer, Reliability
from neurjudge.inference.description import LabelSet
from neurjudge.law import catalogue
from neurjudge.law.terms import known_term
from neurjudge.progress import SILENT, Progress

Gold = tuple[tuple[Hashable, ...], ...]  # for each task, the labels


@dataclass
class Evaluation:
    """What was right and what was predicted, case by case, without the facts."""

    gold: list[Gold] = field(default_factory=list)
    predicted: list[Gold] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)  # from a model, but not from a baseline
    ids: list[tuple[str, Place]] = field(default_factory=list)  # with the place, to find a case again
    duplicate: list[bool] = field(default_factory=list)
    rejects: list[Reject] = field(default_factory=list)
    unknown: Counter[str] = field(default_factory=Counter)  # cases with a gold label that the model lacks

    @classmethod
    def combine(cls, parts: Iterable[Self]) -> Self:
        whole = cls()
        for part in parts:
            whole.gold += part.gold
            whole.predicted += part.predicted
            whole.answers += part.answers
            whole.ids += part.ids
            whole.duplicate += part.duplicate
            whole.rejects += part.rejects
            whole.unknown += part.unknown
        return whole

    def add(self, case: Case, predicted: Gold, learned: Sequence[bool] = (True, True, True)) -> None:
        """A task that the model never learned is not scored."""
        assert case.verdict is not None
        pairs = zip(gold_labels(case.verdict), learned, strict=True)
        self.gold.append(tuple(gold if scored else () for gold, scored in pairs))
        self.predicted.append(predicted)
        self.ids.append((case.id, case.place))
        self.duplicate.append(case.duplicate)

    @cached_property
    def outcomes(self) -> list[Outcomes]:
        return [
            Outcomes([gold[task] for gold in self.gold], [guess[task] for guess in self.predicted])
            for task in range(len(TASKS))
        ]

    def find_again(self, cases: Iterable[Case | Reject], places: Collection[int]) -> dict[int, Case]:
        """The facts are not kept, so the few that are needed are read a second time."""
        wanted = {self.ids[place] for place in places}
        found = {(c.id, c.place): c for c in cases if isinstance(c, Case) and (c.id, c.place) in wanted}
        return {place: found[self.ids[place]] for place in places}

    def contest(self, weights: Floats | None = None) -> dict[str, float]:
        """Empty unless every case has all three labels, and the contest knows them."""
        charges, articles, _ = self.outcomes
        known = {*catalogue.charges(), *catalogue.articles()}.issuperset(charges.labels + articles.labels)
        if not (
            known and self.answers and all(len(task.counted) == len(self.gold) for task in self.outcomes)
        ):
            return {}
        return contest_scores(charges, articles, self._closeness, weights)

    @cached_property
    def _closeness(self) -> list[float]:
        return term_closeness([a.true_term for a in self.answers], [a.term for a in self.answers])

    def summary(self) -> dict[str, Any]:
        summary = {"cases": len(self.gold), **summarise(self.outcomes)}
        first_seen = ~np.array(self.duplicate)
        if 0 < first_seen.sum() < len(first_seen):
            scores = summarise(self.outcomes, first_seen.astype(float))
            summary["without_duplicates"] = {"cases": int(first_seen.sum()), **scores}
        counts = zip(TASKS, (len(self.gold) - len(task.counted) for task in self.outcomes), strict=True)
        if unscored := {task: count for task, count in counts if count}:
            summary["not_scored"] = unscored
        reliability = Reliability(self.answers).scores() if self.answers else {}
        for name, figures in (("reliability", reliability), ("contest", self.contest())):
            if figures:
                summary[name] = {key: round(value, 2) for key, value in figures.items()}
        if self.unknown:
            summary["unknown_labels"] = dict(self.unknown)
        if self.rejects:
            summary["rejected"] = len(self.rejects)
        return summary


def gold_labels(verdict: Verdict) -> Gold:
    charges, articles = tuple(dict.fromkeys(verdict.charges)), tuple(dict.fromkeys(verdict.articles))
    return charges, articles, known_term(verdict.months, verdict.life, verdict.death)


def compare(
    judged: Iterable[tuple[Case | Reject, Judgment]], known: LabelSet, progress: Progress = SILENT
) -> Evaluation:
    evaluation = Evaluation()
    for done, (case, judgment) in enumerate(judged, 1):
        if isinstance(case, Reject):
            evaluation.rejects.append(case)
        elif judgment.error is not None or case.verdict is None:
            evaluation.rejects.append(case.rejected(judgment.error or "no verdict"))
        else:
            charges, articles = (g.name for g in judgment.charges), (g.number for g in judgment.articles)
            terms = (judgment.term.term_class,) if judgment.term else ()
            evaluation.add(case, (tuple(charges), tuple(articles), terms), known.learned)
            evaluation.answers.append(Answer.of(judgment, case.verdict, known))
            if not known.charges.keys() >= set(case.verdict.charges):
                evaluation.unknown["charge"] += 1
            if known.knows_article and not known.articles.keys() >= set(case.verdict.articles):
                evaluation.unknown["article"] += 1
        if done % 512 == 0:
            progress.advance("Judging", done, float("inf"), f"{done:,} cases")
    progress.advance("Judging", 1, 1)
    return evaluation


def evaluate(
    judged: Iterable[tuple[Case | Reject, Judgment]],
    known: LabelSet,
    name: object,
    progress: Progress = SILENT,
) -> Evaluation:
    """Of the cases that a user gave as `name`, which may be bad."""
    evaluation = compare(judged, known, progress)
    first = next(iter(evaluation.rejects), None)
    check_mostly_good(name, len(evaluation.gold), len(evaluation.rejects), first)
    if first:
        progress.say(f"Left out {len(evaluation.rejects):,} bad records ({first.place}: {first.reason}).")
    return evaluation
