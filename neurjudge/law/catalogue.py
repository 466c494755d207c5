"""CAIL's 202 charges and 183 articles, under the Criminal Law as amended in 2015."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from types import MappingProxyType
from typing import Any

CHAPTERS: Mapping[int, str] = MappingProxyType(
    {
        1: "危害国家安全罪",
        2: "危害公共安全罪",
        3: "破坏社会主义市场经济秩序罪",
        4: "侵犯公民人身权利、民主权利罪",
        5: "侵犯财产罪",
        6: "妨害社会管理秩序罪",
        7: "危害国防利益罪",
        8: "贪污贿赂罪",
        9: "渎职罪",
        10: "军人违反职责罪",
    }
)


@dataclass(frozen=True)
class Charge:
    """A charge. `articles` starts with the one that defines it; a `heading` names no single offence."""

    name: str
    articles: tuple[int, ...]
    chapter: int
    description: str
    contest_id: int
    heading: bool
    sub: int = 0  # which sub-article of its first article defines it
    max_months: int | None = None  # where its article also holds a graver offence
    forms: tuple[str, ...] = ()  # a court writes any of the words in each pair of brackets


@dataclass(frozen=True)
class Tier:
    """One statutory sentencing range, before any mitigation. `sub` is 0 for the parent article.

    Months count custody: a prison term runs 6-180 and detention (拘役) 1-6, while surveillance (管制),
    a fine alone or loss of political rights alone is 0. A tier of only life or death has `fixed_term`
    false and both bounds at 180, so that it never lowers a minimum taken over several tiers.
    """

    min_months: int
    max_months: int
    life: bool
    death: bool
    sub: int
    fixed_term: bool = True


@dataclass(frozen=True)
class Article:
    """An article with its sub-articles. `tiers` includes those borrowed from the articles in `refers_to`."""

    number: int
    title: str
    chapter: int
    description: str
    tiers: tuple[Tier, ...]
    contest_id: int
    repealed: bool = False
    refers_to: tuple[int, ...] = ()


def _rows(kind: str) -> list[dict[str, Any]]:
    text = files("neurjudge.law").joinpath(f"{kind}.json").read_text(encoding="utf-8")
    rows: list[dict[str, Any]] = json.loads(text)[kind]
    return rows


@cache
def charges() -> Mapping[str, Charge]:
    """Every charge by name, in order of its defining article."""
    found = {}
    for row in _rows("charges"):
        row["articles"], row["forms"] = tuple(row["articles"]), tuple(row.get("forms", ()))
        found[row["name"]] = Charge(**row)
    return MappingProxyType(found)


@cache
def articles() -> Mapping[int, Article]:
    """Every article by number, in ascending order."""
    found = {}
    for row in _rows("articles"):
        row["tiers"] = tuple(Tier(**tier) for tier in row["tiers"])
        row["refers_to"] = tuple(row["refers_to"])
        found[row["number"]] = Article(**row)
    return MappingProxyType(found)


def usual_articles(name: str) -> list[int]:
    """A charge's articles, without those that mainly define another: robbery's 267 is snatching's own.

    The article after the defining one stays, because it holds the graver form, as 115 does for arson.
    """
    own = charges()[name].articles if name in charges() else ()
    defining = {charge.articles[0] for charge in charges().values() if charge.articles}
    return [number for number in own if number - own[0] in (0, 1) or number not in defining]


def tiers_of(number: int, charge: str | None = None) -> tuple[Tier, ...]:
    """Of the article that defines `charge`, only its own: dangerous driving lacks a fatal crash's."""
    tiers = articles()[number].tiers if number in articles() else ()
    known = charges().get(charge or "")
    if known and known.articles[:1] == (number,):
        return tuple(tier for tier in tiers if tier.sub == known.sub)
    return tiers
