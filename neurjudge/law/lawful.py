"""Which articles a charge may stand with, and the longest term that they allow."""

from collections.abc import Sequence
from functools import lru_cache

from neurjudge.law import catalogue
from neurjudge.law.terms import DEATH, LIFE

# Article 69: terms for several crimes combine to at most 20 years, or 25 once they add up to 35.
_COMBINED, _LONG_SUM, _LONG_COMBINED = 240, 420, 300


def is_lawful(charge: str, article: int) -> bool:
    """A label of the user's own may stand with any other, because the catalogue says nothing of it."""
    known = catalogue.charges().get(charge)
    return not known or not known.articles or article in known.articles or article not in catalogue.articles()


@lru_cache(maxsize=65536)
def longest_term(charges: Sequence[str], articles: Sequence[int]) -> int:
    """As an outcome: months, LIFE or DEATH."""
    longest = [_longest_for(charge, articles) for charge in charges]
    if len(longest) == 1 or max(longest) >= LIFE:
        return max(longest)
    return min(sum(longest), _LONG_COMBINED if sum(longest) >= _LONG_SUM else _COMBINED)


def _longest_for(charge: str, articles: Sequence[int]) -> int:
    """An article that many offences share, such as 231 on companies, must not lift one to another's term."""
    cited = [number for number in articles if is_lawful(charge, number)] or articles
    if not catalogue.articles().keys() >= set(cited):
        return DEATH
    usual, known = catalogue.usual_articles(charge), catalogue.charges().get(charge)
    own = usual[:1] + [number for number in usual if not catalogue.articles()[number].refers_to]
    return min(
        _longest_under(cited, charge), _longest_under(own, charge), (known and known.max_months) or DEATH
    )


def _longest_under(articles: Sequence[int], charge: str) -> int:
    tiers = [tier for number in articles for tier in catalogue.tiers_of(number, charge)]
    return max((DEATH if t.death else LIFE if t.life else t.max_months for t in tiers), default=DEATH)
