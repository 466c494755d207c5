"""The amounts in a fact, read as quantities, because the statute's tiers turn on them."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

# For each kind, its units in terms of the first.
UNITS = {
    "money": {"元": 1.0, "块钱": 1.0, "美元": 6.5, "美金": 6.5, "港元": 0.85, "港币": 0.85},
    "alcohol": {"mg/100ml": 1.0, "毫克/100毫升": 1.0, "mg/100毫升": 1.0, "毫克/百毫升": 1.0, "mg/dl": 1.0,
                "mg/100m1": 1.0, "mg/100mi": 1.0, "mg/looml": 1.0, "毫克每百毫升": 1.0, "毫克/100ml": 1.0,
                "mg/ml": 100.0, "毫克/毫升": 100.0},
    "weight": {"克": 1.0, "g": 1.0, "千克": 1e3, "公斤": 1e3, "kg": 1e3, "斤": 500.0, "吨": 1e6},
    "timber": {"立方米": 1.0, "m3": 1.0},
    "land": {"亩": 1.0, "公顷": 15.0},
    "plants": {"株": 1.0, "棵": 1.0},
}  # fmt: skip
_UNITS = {unit: (kind, size) for kind, units in UNITS.items() for unit, size in units.items()}
_MULTIPLES = {"百": 1e2, "千": 1e3, "万": 1e4, "亿": 1e8}
_CAPITALS = str.maketrans("壹贰叁肆伍陆柒捌玖拾佰仟两〇", "一二三四五六七八九十百千二零")
_CHINESE = "一二两三四五六七八九十壹贰叁肆伍陆柒捌玖拾零"
_NUMBER = (
    r"(?:\d{1,3}(?:,\d{3}){1,4}|\d{1,15})(?:\.\d{1,6})?(?:[余多]?[百千万亿]{1,2}?\d{0,4}){0,3}?"
    f"|[{_CHINESE}][{_CHINESE}百千万亿佰仟点余多]{{0,16}}?"
)
AMOUNT = re.compile(
    rf"(?=[\d{_CHINESE}])(?<![\d.])({_NUMBER})[余多(]?"
    rf"({'|'.join(sorted(_UNITS, key=len, reverse=True))})(?![a-z])(?-i:(?<!\dG))",  # 4G is a phone's
    re.IGNORECASE,
)
_ALCOHOL_IN_WORDS = re.compile(
    r"每(?:100|一?百)(?:毫升|m[lL])[^,。\d]{0,20}(\d{1,4}(?:\.\d{1,6})?)(?:毫克|mg)(?![/每])"
)
_PARTS = re.compile(r"([\d.]+)([百千万亿]*)")


class Amount(NamedTuple):
    kind: str
    size: float
    start: int
    end: int


def amounts(text: str) -> Iterator[Amount]:
    for found in _ALCOHOL_IN_WORDS.finditer(text):
        yield Amount("alcohol", float(found[1]), *found.span())
    for found in AMOUNT.finditer(text):
        if (number := _value(found[1])) is not None and (unit := _UNITS.get(found[2].lower())):
            yield Amount(unit[0], number * unit[1], *found.span())


@lru_cache(maxsize=65536)
def _value(written: str) -> float | None:
    written = re.sub("[,余多]", "", written)
    if written[0].isdigit():
        total = 0.0
        for digits, multiples in _PARTS.findall(written):
            part = float(digits)
            for multiple in map(_MULTIPLES.__getitem__, multiples):
                # In 3千5百万 the 万 multiplies all before it, and in 1万2千 the 千 does not.
                total, part = (
                    (0.0, (total + part) * multiple) if total < multiple else (total, part * multiple)
                )
            total += part
        return total
    import cn2an

    try:
        return float(cn2an.cn2an(written.translate(_CAPITALS), "smart"))
    except ValueError:  # as for 三四十, which is no one number
        return None
