"""What a model reads of a text: the facts, without the words that give the answer away.

CAIL hides some charge names, all articles and the kinds of penalty behind ××. Real text hides nothing.
One rule brings both to the same form, in training and in prediction.
"""

import re
from functools import cache

from neurjudge.corpus.documents import facts_of, is_document, without_reasoning
from neurjudge.law.citing import NUMERAL
from neurjudge.law.naming import name_patterns

_MARK = "××"
_CLAUSE = "[^,。;:]"
_NUMBER = NUMERAL.replace("+", "{1,7}")
_PENALTY = re.compile("[有无]期徒刑|拘役|缓刑|死刑|管制(?=[一二两三四五六七八九十\\d,。或至])")
_ARTICLE = re.compile(
    rf"(?:第(?:(?<=[》×、和及]第){_NUMBER}|\d{{3}}|[一二两三四]百(?:{_NUMBER})?)|(?<=[法》]){_NUMBER})条"
    rf"(?:之{_NUMBER}(?!年)|[、和及]?第?\(?{_NUMBER}\)?[条款项])*"
)
_PROSECUTION = re.compile(
    f"(?:依法|均|分别|对其){{0,3}}(?:应当?|要求|提请|请求|建议)?(?:分别)?[以按]以?(?:(?!以){_CLAUSE}){{0,60}}?"
    f"(?:罪|××)(?:\\(未遂\\)|依法|分别){{0,2}}追究{_CLAUSE}{{0,30}}?刑事责任"
)
_SENTENCING = "判处|量刑|处以|××|以[上下]|罚金|幅度|执行|并罚|个月"
# The people in a case suggest and request things too, so the prosecutor or the court must be named.
_RECOMMENDATION = re.compile(
    "(?:(?:并|同时|公诉机关|公诉人|检察机关|检察院|该院|据此|故|量刑){1,3}|(?<![^,。;:])"
    "|(?=(?:建议|提请|请求|诉请)(?:判处|依法|[本我法]院|法庭|对被告|对其)))"
    f"(?:建议(?:如下)?:?(?:{_CLAUSE}{{0,40}},){{0,2}}?{_CLAUSE}{{0,60}}?(?:判处|量刑|处以|××(?![^,。;至以到一或并幅]))"
    f"|(?:提请|请求|诉请){_CLAUSE}{{0,40}}?(?:判处|量刑))"
    f"{_CLAUSE}*(?:[,;](?={_CLAUSE}{{0,40}}?(?:{_SENTENCING})){_CLAUSE}*)*"
)
# After these words stands a charge, also one that the catalogue lacks. 犯罪, 认罪 and the like are none.
_ANNOUNCED = re.compile(
    f"(构成了?(?![轻重]微?伤)|涉嫌犯?(?!罪)|(?<![侵主从累共初偶再罪案触疑人])犯有?(?!罪)|被告人犯(?!罪)|定性为)"
    f"(?:犯罪|(?!被告|罪){_CLAUSE}){{2,30}}?(?<![犯认有无定数悔之该本此的一两二其它他新前后漏种畏顶])罪(?![行名证])"
)
_MARKS = re.compile("××(?:[、和及]?×|罪(?![行名]))+")
_PAUSES = re.compile("[,;:。]{2,}")


def readable(cleaned: str, mask: bool) -> str:
    facts = facts_of(cleaned) if is_document(cleaned) else cleaned
    return mask_fact(without_reasoning(facts)) if mask else facts


def mask_fact(text: str) -> str:
    """The checks with `in` only save time: most facts have few of these words."""
    text = _ARTICLE.sub(_MARK, _PENALTY.sub(_MARK, text))
    if "追究" in text:
        text = _PROSECUTION.sub("", text)
    if "建议" in text or ("请" in text and ("判处" in text or "量刑" in text)):
        text = _RECOMMENDATION.sub("", text)
    if "罪" in text:
        text = _reversed_charges().sub(_MARK, _ANNOUNCED.sub(rf"\1{_MARK}", text)[::-1])[::-1]
    text = _PAUSES.sub(lambda pauses: "。" if "。" in pauses[0] else pauses[0][0], _MARKS.sub(_MARK, text))
    return text.strip(",;:。.")


@cache
def _reversed_charges() -> re.Pattern[str]:
    """Reversed, every name starts with 罪, so the 202 are tried only there. The longest go first."""
    patterns = name_patterns(backwards=True)
    return re.compile(f"罪(?:{'|'.join(patterns[name] for name in sorted(patterns, key=len, reverse=True))})")
