"""Probabilities into judgments."""

from functools import cache

import numpy as np

from neurjudge.cases import ArticleGuess, ChargeGuess, Judgment, Sentence, TermGuess
from neurjudge.inference import notes
from neurjudge.inference.assuming import mitigation_notes
from neurjudge.inference.measures import Floats
from neurjudge.inference.model import Model
from neurjudge.inference.questions import Question
from neurjudge.inference.weighing import IN_CLASS, OUTCOMES, Choice, Weigher, interval
from neurjudge.law.terms import DEATH, LIFE, TERM_LABELS, closeness

Ranked = list[tuple[int, float]]
_ALTERNATIVES = 3


class Decoder:
    def __init__(self, model: Model, weigher: Weigher) -> None:
        self._model, self._weigher = model, weigher

    def decode(
        self, questions: list[Question], charges: Choice, articles: Choice, spread: Floats
    ) -> list[Judgment]:
        terms = spread @ IN_CLASS
        best = np.eye(len(TERM_LABELS), dtype=bool)[terms.argmax(1)]
        # Of the terms in the likeliest class, the one that is expected to lie closest to the court's.
        expected = np.where((best @ IN_CLASS.T > 0) & (spread > 0), spread @ _worth(), -1)
        months = zip(expected.argmax(1), *interval(spread, self._weigher.calibration.tail), strict=True)
        tasks = (_rank(charges.chances, charges.chosen), _rank(articles.chances, articles.chosen))
        return list(map(self._judgment, questions, *tasks, _rank(terms, best), months, strict=True))

    def _judgment(
        self,
        question: Question,
        by_charge: tuple[Ranked, Ranked],
        by_article: tuple[Ranked, Ranked],
        by_term: tuple[Ranked, Ranked],
        months: tuple[int, int, int],
    ) -> Judgment:
        labels, weigher = self._model.labels, self._weigher
        assumed, language, remarks = question.case.assumed, question.language, list(question.notes)
        charges, other_charges = (tuple(ChargeGuess(weigher.charges[i], p) for i, p in r) for r in by_charge)
        numbered, others = ([(weigher.articles[i], p) for i, p in ranked] for ranked in by_article)
        if not labels.knows_article:
            numbered = others = []
            remarks.append(notes.NO_ARTICLES_LEARNED.say(language))
        elif not numbered:
            remarks.append(notes.NO_ARTICLE_FOR.say(language, charge=charges[0].name))

        term = _sentence(*by_term[0][0], *map(int, months)) if labels.knows_term else None
        if not term:
            remarks.append(notes.NO_TERMS_LEARNED.say(language))
        elif numbered and (assumed or self._model.settings.model.lawful):
            remarks += mitigation_notes(term.term_class, numbered[0][0], language, charges[0].name)
        abstain = not assumed and charges[0].probability < round(weigher.calibration.least_confidence, 4)
        return Judgment(
            id=question.case.id,
            charges=charges,
            articles=tuple(ArticleGuess(number, p, **labels.wording(number)) for number, p in numbered),
            term=term,
            alternative_charges=other_charges,
            alternative_articles=tuple(ArticleGuess(*other) for other in others),
            alternative_terms=tuple(TermGuess(i, TERM_LABELS[i], p) for i, p in by_term[1] if term),
            assumed=assumed,
            abstain=abstain,
            notes=(*[notes.ABSTAINED.say(language)] * abstain, *remarks),
            model=self._model.id,
        )


def _rank(chances: Floats, chosen: np.ndarray) -> list[tuple[Ranked, Ranked]]:
    """For each case the chosen labels, and the next best that are possible at all."""
    order = np.lexsort((-chances, ~chosen))[:, : chosen.sum(1).max() + _ALTERNATIVES]
    values = np.take_along_axis(chances, order, 1).astype(float)
    ranked = []
    for labels, row, count in zip(order.tolist(), values.tolist(), chosen.sum(1).tolist(), strict=True):
        pairs = [
            (label, round(p, 4))
            for n, (label, p) in enumerate(zip(labels, row, strict=True))
            if p or n < count
        ]
        ranked.append((pairs[:count], pairs[count : count + _ALTERNATIVES]))
    return ranked


def _sentence(term_class: int, probability: float, term: int, low: int, high: int) -> Sentence:
    months, least, most = (None if each >= LIFE else each for each in (term, min(low, term), max(high, term)))
    guess = (term_class, TERM_LABELS[term_class], probability)
    return Sentence(*guess, months, (least, most), term == LIFE, term == DEATH)


@cache
def _worth() -> Floats:
    """[true, predicted]. Many terms are about equally close, so the likelier wins, and then the shorter."""
    scores = closeness(OUTCOMES[:, None], OUTCOMES) + 0.05 * np.eye(len(OUTCOMES)) - 1e-5 * OUTCOMES
    return scores.astype(np.float32)
