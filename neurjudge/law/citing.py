"""Articles and terms as people write them."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from neurjudge.errors import BadRecordError

NUMERAL = "[0-9零〇一二两三四五六七八九十百]+"
FIRST_OFFENCE = 102  # the articles before it are general provisions, such as 67 on surrender

_OTHER_LAW = re.compile(r"《(?!(?:中华人民共和国)?刑法》)[^》]*》[^《]*")
_EDITION = re.compile(r"\(\d{4}[^)]{0,8}\)")
_LONGEST_TERM = 600  # months. Beyond it lie years and amounts
_SUBDIVISION = re.compile(
    rf"之{NUMERAL}|(?:第\(?{NUMERAL}\)?(?:、第?\(?{NUMERAL}\)?)*|(?<=[条款]){NUMERAL})[款项]"
    r"|(?<=\d)\(\w\)|(?<=\d{3})-\d(?!\d)|(?<=\d)\.0(?!\d)"
)
_CITATION_WORDS = re.compile(
    r"中华人民共和国|刑法|[之的]规定|articles?|art\.|[《》第条和及、,;/|\[\]'\"\s。]"
)
_NOT_CUSTODY = re.compile(
    r"(?:宣告)?缓(?:刑|期)[^,;。、]*|(?:并处|单处|并|附加)?(?:罚金|没收|剥夺政治权利|驱逐出境)"
    r"(?:(?!有期|拘役)[^,;。、]|,\d{3})*|判处|有期徒刑|有期|徒刑|拘役|[:()整]"
)
_AMOUNT = rf"(?:\d+\.\d+|{NUMERAL}|半)"
_LENGTH = re.compile(
    rf"(?:(?P<years>{_AMOUNT})(?:年|years?|yrs?)(?:(?P<half>半)$|[零又]|and)?)?"
    rf"(?:(?P<months>{_AMOUNT})个?半?(?:月|months?|mos?)[半零又]?)?(?:(?P<days>{NUMERAL})(?:日|天|days?))?"
)


class Term(NamedTuple):
    months: int
    life: bool = False
    death: bool = False


@lru_cache(maxsize=4096)
def parse_articles(cell: str) -> tuple[int, ...]:
    """A sub-article, paragraph or item counts as its article. Other laws' articles are left out."""
    text = _SUBDIVISION.sub(
        " ", _OTHER_LAW.sub(" ", _EDITION.sub("", unicodedata.normalize("NFKC", cell).lower()))
    )
    numerals = _CITATION_WORDS.sub(" ", text).split()
    if not numerals or not all(re.fullmatch(NUMERAL, numeral) and len(numeral) < 7 for numeral in numerals):
        raise BadRecordError(f"{cell!r:.40} is not an article, such as 264 or 第二百六十四条")
    return tuple(int(_number(numeral)) for numeral in numerals)


@lru_cache(maxsize=4096)
def parse_term(cell: str) -> Term:
    """Months of prison or detention, also when suspended. A bare number is months."""
    text = "".join(unicodedata.normalize("NFKC", cell).lower().split())
    text = re.split("决定执行|改判", re.sub(r"\((?:缓?刑期|缓刑考验)[^)]*\)", "", text))[-1]
    if re.search("[至到~或]|以[上下]", text):
        raise BadRecordError(f"the term {cell!r:.40} is a range. Give the sentence itself")
    if re.search("死刑|死缓|death", text):
        return Term(0, death=True)
    if re.search("无期|life", text):
        return Term(0, life=True)
    custody = _NOT_CUSTODY.sub("", f"{text}月" if re.fullmatch(r"\d+(?:\.0+)?", text) else text).strip(
        ",;。、"
    )
    fined = not custody and "罚金" in text and "缓" not in text
    if fined or re.match("管制|免[予于除]?(?:刑事处[罚分]|处罚|刑)$", custody):
        return Term(0)
    if not custody or not (length := _LENGTH.fullmatch(custody)):
        raise BadRecordError(f"{cell!r:.40} is not a term, such as 18, 一年六个月 or 无期徒刑")
    if re.search("[一二两三四五六七八九]{2}", custody):
        raise BadRecordError(f"the term {cell!r:.40} is a range. Give the sentence itself")
    years, months, days = (_number(length[unit] or "0") for unit in ("years", "months", "days"))
    total = 12 * years + 6 * bool(length["half"]) + months + days / 30
    if total > _LONGEST_TERM:
        raise BadRecordError(f"the term {cell!r:.40} is too long to be a sentence")
    return Term(max(int(total + 1e-6), 1) if total else 0)


def _number(numeral: str) -> float:
    if numeral[0].isdecimal() and numeral.isascii():
        return float(numeral)
    import cn2an  # slow to import, and most files have digits

    try:
        return 0.5 if numeral == "半" else float(cn2an.cn2an(numeral, "smart"))
    except (ValueError, KeyError) as error:
        raise BadRecordError(f"{numeral!r:.40} is not a number") from error
