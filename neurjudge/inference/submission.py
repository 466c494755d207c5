"""A judgment in the CAIL2018 contest's format, where a label is its line in the contest's lists."""

from functools import cache
from typing import Any

from neurjudge.cases import Judgment, Verdict
from neurjudge.errors import NeurJudgeError
from neurjudge.law import catalogue

_LIFE, _DEATH = -1, -2


def answer_of(judgment: Judgment) -> dict[str, Any]:
    """A case that cannot be judged keeps its line, with no labels."""
    try:
        charges = [catalogue.charges()[guess.name].contest_id for guess in judgment.charges]
        articles = [catalogue.articles()[guess.number].contest_id for guess in judgment.articles]
    except KeyError as error:
        raise NeurJudgeError(f"The contest has no id for {error.args[0]}. Leave out --contest.") from error
    term = judgment.term
    months = 0 if not term else _DEATH if term.death else _LIFE if term.life else term.months
    return {"accusation": charges, "articles": articles, "imprisonment": months}


def read_answer(answer: dict[str, Any]) -> Verdict:
    names, numbers = _by_id()
    months = answer["imprisonment"]
    if months != int(months) or months < _DEATH:
        raise ValueError(months)
    charges, articles = (
        tuple(names[n] for n in answer["accusation"]),
        tuple(numbers[n] for n in answer["articles"]),
    )
    return Verdict(charges, articles, max(int(months), 0), months == _LIFE, months == _DEATH)


@cache
def _by_id() -> tuple[dict[int, str], dict[int, int]]:
    return (
        {charge.contest_id: name for name, charge in catalogue.charges().items()},
        {article.contest_id: number for number, article in catalogue.articles().items()},
    )
