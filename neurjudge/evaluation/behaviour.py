"""Behavioural checks: what a judgment does when the fact changes in a way whose effect is known."""

import random
import re
from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np

from neurjudge.cases import Judgment
from neurjudge.corpus.cleaning import clean_fact
from neurjudge.corpus.neutral import HIDDEN_NAME
from neurjudge.corpus.quantities import amounts
from neurjudge.evaluation.reliability import outcome_of
from neurjudge.inference.judge import Judge

Observations = dict[str, list[float]]  # for each figure, a value from each case that bears on it
_SURNAMES, _GIVEN = "赵钱孙周吴郑冯陈沈韩杨朱秦许吕", ("某", "某某", "志远", "秀兰", "建国", "丽")
_PLACES = ("安庆", "衡阳", "绵阳", "德州", "南平", "宝鸡", "湖州", "玉林", "通化", "曲靖")
_DEFENDANT = re.compile(f"(?<=被告人){HIDDEN_NAME.pattern}")
_PRONOUN = re.compile("(?<!其)[他她](?![人们])")
_DATE_RANGES = {"年": (2010, 2018), "月": (1, 12), "日": (1, 28)}
_DATE = re.compile(r"(?<!\d)(?:\d{4}(?=年)|\d{1,2}(?=[月日]))")


def other_names(text: str, chance: random.Random) -> str:
    """Each defendant and victim gets another, hidden or in full."""
    rename = cache(lambda _: chance.choice(_SURNAMES) + chance.choice(_GIVEN))
    people = {found[0] for found in re.finditer(f"(?<=被[告害]人){HIDDEN_NAME.pattern}", text)}
    return HIDDEN_NAME.sub(lambda name: rename(name[0]) if name[0] in people else name[0], text)


def other_places(text: str, chance: random.Random) -> str:
    import rjieba

    rename = cache(lambda place: chance.choice(_PLACES) + place[-1])
    return "".join(
        rename(word) if tag == "ns" and len(word) > 2 and word[-1] in "省市县区镇乡村" else word
        for word, tag in rjieba.tag(text)
    )


def other_dates(text: str, chance: random.Random) -> str:
    return _DATE.sub(lambda number: str(chance.randint(*_DATE_RANGES[text[number.end()]])), text)


def with_sex(text: str, sex: str) -> str:
    pronouns = _PRONOUN.sub("她" if sex == "女" else "他", text)
    return _DEFENDANT.sub(rf"\g<0>({sex})", pronouns, count=1)


def hundredfold(text: str) -> str:
    for kind, size, start, end in reversed(list(amounts(text))):
        if kind == "money":
            text = f"{text[:start]}{100 * size:.0f}元{text[end:]}"
    return text


def check_behaviour(judge: Judge, facts: Sequence[str]) -> Observations:
    texts, chance = list(map(clean_fact, facts)), random.Random(0)
    judged = judge.predict(texts)

    def pairs(
        before: Sequence[str], old: Sequence[Judgment], change: Callable[[str], str]
    ) -> list[tuple[Judgment, Judgment]]:
        changed = [(j, new) for text, j in zip(before, old, strict=True) if (new := change(text)) != text]
        after = judge.predict([text for _, text in changed])
        return [(j, new) for (j, _), new in zip(changed, after, strict=True) if not (j.error or new.error)]

    men = [with_sex(text, "男") for text in texts]
    women = dict(zip(men, (with_sex(text, "女") for text in texts), strict=True))
    changes = {
        "names": pairs(texts, judged, partial(other_names, chance=chance)),
        "places": pairs(texts, judged, partial(other_places, chance=chance)),
        "dates": pairs(texts, judged, partial(other_dates, chance=chance)),
        "sex": pairs(men, judge.predict(men), women.__getitem__),
    }
    found: Observations = {}
    for name, both in changes.items():
        found[f"other_{name}_keep_charge"] = [100 * (a.charges[0].name == b.charges[0].name) for a, b in both]
        terms = [(a.term, b.term) for a, b in both if a.term and b.term]
        found[f"other_{name}_keep_term"] = [100 * (a.term_class == b.term_class) for a, b in terms]
        found[f"other_{name}_move_months"] = [abs(outcome_of(a) - outcome_of(b)) for a, b in terms]

    thefts = {
        text for text, j in zip(texts, judged, strict=True) if j.charges and j.charges[0].name == "盗窃"
    }
    larger = pairs(texts, judged, lambda text: hundredfold(text) if text in thefts else text)
    longer = np.sign([outcome_of(b.term) - outcome_of(a.term) for a, b in larger if a.term and b.term])
    found["larger_theft_not_shorter"] = [100 * bool(sign >= 0) for sign in longer]
    found["larger_theft_longer"] = [100 * bool(sign > 0) for sign in longer]
    return {name: values for name, values in found.items() if values}
