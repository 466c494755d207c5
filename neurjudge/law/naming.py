"""Charges' names as courts and people write them."""

import re
import unicodedata
from functools import cache, lru_cache

from neurjudge.law import catalogue

_BRACKETED = re.compile(r"\[(.+?)\]|([^\[\]]+)")
_DECORATION = re.compile(r"\((?:未遂|既遂|中止|预备)\)|[\[\]【】()\"'“”‘’。]")
_COMMAS = str.maketrans(",/", "、、")
_BETWEEN_CHARGES = re.compile(r"[;|+\r\n]|(?<=[^犯]罪)(?:[、,/和及与]|\s+)")


def name_patterns(backwards: bool = False) -> dict[str, str]:
    """For each charge, a regular expression for all its forms. `backwards` is for reversed text."""
    step = -1 if backwards else 1

    def part(choices: str, fixed: str) -> str:
        words = sorted((word[::step] for word in choices.split("、")), key=len, reverse=True)
        return fixed[::step] or "(?:{0})(?:、?(?:{0}))*".format("|".join(dict.fromkeys(words)))

    return {
        name: "|".join(
            "".join(part(*found) for found in _BRACKETED.findall(form)[::step])
            for form in charge.forms or [name]
        )
        for name, charge in catalogue.charges().items()
    }


@lru_cache(maxsize=4096)
def normalise_charge(name: str) -> str:
    """The catalogue's name for a charge however it is written. Any other charge only loses its 罪."""
    plain = _DECORATION.sub("", "".join(unicodedata.normalize("NFKC", name).split())).translate(_COMMAS)
    bare = plain.strip("、").removesuffix("罪")
    if bare in catalogue.charges() or len(bare) > 60:
        return bare
    if plain.endswith("犯罪"):  # this 罪 is part of a word
        return plain
    return next((full for full, pattern in _selective() if pattern.fullmatch(bare)), bare)


@lru_cache(maxsize=4096)
def parse_charges(cell: str) -> tuple[str, ...]:
    """One charge or several."""
    parts = _BETWEEN_CHARGES.split(_DECORATION.sub("", unicodedata.normalize("NFKC", cell)))
    return tuple(name for part in parts for name in _split(part) if name)


def _split(text: str) -> tuple[str, ...]:
    """A 、 also stands within names, so it parts two charges only where the catalogue knows them all."""
    pieces = re.split(r"[、,/\s]+", text.strip())
    known: dict[int, tuple[str, ...]] = {0: ()}
    for end in range(1, min(len(pieces), 40) + 1):
        for start in list(known):
            if (name := normalise_charge("、".join(pieces[start:end]))) in catalogue.charges():
                known[end] = (*known[start], name)
                break
    return known.get(len(pieces), (normalise_charge(text),))


@cache
def _selective() -> list[tuple[str, re.Pattern[str]]]:
    patterns = name_patterns().items()
    return [(name, re.compile(pattern)) for name, pattern in patterns if catalogue.charges()[name].forms]
