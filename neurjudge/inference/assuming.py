"""What if: the labels that remain once a user fixes the charge or the article."""

from difflib import get_close_matches

import numpy as np
from numpy.typing import NDArray

from neurjudge.cases import Assumption
from neurjudge.inference import notes
from neurjudge.inference.description import LabelSet
from neurjudge.law import catalogue
from neurjudge.law.terms import term_class

Flags = NDArray[np.bool_]


class UnknownLabelError(Exception):
    """The user assumed a label that the model lacks."""


class Assumptions:
    def __init__(self, labels: LabelSet) -> None:
        self._charges, self._articles = list(labels.charges), list(labels.articles)
        usual = [catalogue.usual_articles(charge) for charge in self._charges]
        self._fits = np.array([[article in its for article in self._articles] for its in usual])

    def rule_out(self, assumed: Assumption, language: notes.Language) -> tuple[Flags, Flags, list[str]]:
        """The charges and the articles that cannot be, and any notes."""
        charges = np.array([assumed.charge in (None, name) for name in self._charges])
        articles = np.array([assumed.article in (None, number) for number in self._articles])
        if not charges.any():
            nearest = get_close_matches(str(assumed.charge), self._charges, 1, 0.3)
            hint = f" (the nearest is {nearest[0]})" if nearest else ""
            raise UnknownLabelError(f"the model does not know the assumed charge{hint}")
        if not articles.any():
            raise UnknownLabelError(f"the model does not know article {assumed.article}")

        remarks = []
        if assumed.charge is not None and assumed.article is None:
            if (fitting := self._fits[charges][0]).any():
                articles = fitting
            else:
                remarks.append(notes.NO_LAWFUL_ARTICLE.say(language, charge=assumed.charge))
        elif assumed.article is not None and assumed.charge is None:
            if (fitting := self._fits.T[articles][0]).any():
                charges = fitting
            else:
                remarks.append(notes.NO_LAWFUL_CHARGE.say(language, article=assumed.article))
        return ~charges, ~articles, remarks


def mitigation_notes(
    term: int, article: int, language: notes.Language, charge: str | None = None
) -> list[str]:
    months = min((tier.min_months for tier in catalogue.tiers_of(article, charge)), default=0)
    if term <= term_class(months):
        return []
    return [notes.BELOW_MINIMUM.say(language, article=article, months=months)]
