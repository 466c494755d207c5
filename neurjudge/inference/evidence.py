"""The clauses of a user's text that a judgment rests on, found by leaving each out in turn."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Self

import numpy as np

from neurjudge.cases import Evidence
from neurjudge.inference.measures import Floats, harm_amounts
from neurjudge.law.circumstances import DISCRETIONARY, STATUTORY

MOST_CHARACTERS = 20_000
_MOST_TRIALS = 48  # beyond that, neighbouring clauses are left out together
_MOST_MARKS = 4  # for the charge, and again for the term
_LEAST_SHARE = 0.35  # of the strongest clause's effect
_LEAST_SHIFT = 0.12  # in the expected term class
_CLAUSE = re.compile(
    r"[^,，。;；:：!！?？\s](?:[^,，。;；:：!！?？]|(?<=\d)[,，](?=\d{3}(?![\d年])))*(?<!\s)"
)
_STATUTORY, _DISCRETIONARY = (re.compile("|".join(words)) for words in (STATUTORY, DISCRETIONARY))

Span = tuple[int, int]


@dataclass(frozen=True)
class Clauses:
    """Those that the model reads: where each stands in the user's text, and in the fact as it is read."""

    text: str
    fact: str
    in_text: list[Span]
    in_fact: list[Span]

    @classmethod
    def of(cls, text: str, fact: str, fact_of: Callable[[str], str]) -> Self:
        given, read = list(_CLAUSE.finditer(text)), list(_CLAUSE.finditer(fact))
        matcher = SequenceMatcher(None, [fact_of(c[0]) for c in given], [c[0] for c in read])
        pairs = [
            pair
            for _, start, end, first, last in matcher.get_opcodes()
            if end - start == last - first
            for pair in zip(range(start, end), range(first, last), strict=True)
        ]
        size = -(-len(pairs) // _MOST_TRIALS)
        runs: list[list[tuple[int, int]]] = []
        for own, place in pairs:
            if not runs or len(runs[-1]) == size or runs[-1][-1] != (own - 1, place - 1):
                runs.append([])
            runs[-1].append((own, place))
        del runs[2 * _MOST_TRIALS :]
        in_text = [(given[run[0][0]].start(), given[run[-1][0]].end()) for run in runs]
        return cls(text, fact, in_text, [(read[run[0][1]].start(), read[run[-1][1]].end()) for run in runs])

    def without_each(self) -> list[str]:
        return [self.fact[:start] + self.fact[end + 1 :] or "。" for start, end in self.in_fact]

    def mark(self, support: Floats, shift: Floats) -> tuple[Evidence, ...]:
        """`support` is what each clause adds to the charge's log-odds, and `shift` to the term's class."""
        kinds = [_kind_by_wording(self.fact[start:end]) for start, end in self.in_fact]
        moving, for_charge = _strongest(np.abs(shift), _LEAST_SHIFT), _strongest(support, 1e-3)
        # A clause has one kind. What the law names for the term goes to the term, unless the charge needs it.
        for_charge[1:] = [place for place in for_charge[1:] if not (place in moving and kinds[place])]
        marks = []
        for place in sorted(
            {*for_charge[:_MOST_MARKS], *[p for p in moving if p not in for_charge][:_MOST_MARKS]}
        ):
            start, end = self.in_text[place]
            if place in for_charge:
                marks.append(Evidence("adjudging", "charge", start, end, self.text[start:end]))
            else:
                kind = "statutory" if kinds[place] == "statutory" else "discretionary"
                effect = "heavier" if shift[place] > 0 else "lighter"
                marks.append(Evidence(kind, effect, start, end, self.text[start:end]))  # type: ignore[arg-type]
        return tuple(marks)


def _strongest(effects: Floats, least: float) -> list[int]:
    least = max(least, _LEAST_SHARE * float(effects.max(initial=0)))
    order: Sequence[int] = np.argsort(-effects, kind="stable").tolist()
    return [place for place in order if effects[place] >= least]


def _kind_by_wording(clause: str) -> str | None:
    if _STATUTORY.search(clause):
        return "statutory"
    if _DISCRETIONARY.search(clause):
        return "discretionary"
    return "statutory" if harm_amounts(clause).keys() - {"other money"} else None
