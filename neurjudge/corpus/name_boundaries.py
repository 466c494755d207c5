"""Splits a fact around possible names of people, so that they are not learned as phrases.

Masking misses the full names of victims and witnesses, and `data.mask=false` keeps all names. So this is an
allowlist: a span holds only dictionary words that are not names, function characters and punctuation.
"""

import re

import rjieba

from neurjudge.corpus.neutral import SURNAMES

_ROLES = (
    "被告人|被告|被害人|受害人|证人|嫌疑人|上诉人|原告人|自诉人|同案人|同案犯|辩护人|代理人|"
    "审判长|审判员|陪审员|书记员|检察员|公诉人|鉴定人|民警|伙同"
)
# These mostly start ordinary words, so they count as surnames only after a role.
_AMBIGUOUS_SURNAMES = "于向白常方任康文宁安成关时明华齐牛易温季鲁祝原柳管童路包阳盛景辛司花云海全平和"
_NAME_AFTER_ROLE = re.compile(f"(?:{_ROLES}):?([{SURNAMES}{_AMBIGUOUS_SURNAMES}][\u4e00-\u9fff])")
# A name that the dictionary lacks is segmented into single characters, so only these may join a span.
_FUNCTION_CHARACTERS = frozenset(
    "某0的年月日在后经其了为将等并至被人对与以中及号到已该之给从上分由牌是因均有他不系用所一二三未致下得处就无又"
    "沿且共属起地还趁去遂约另打让店持便负此晚往但个说窜而犯也把前盗过送卖拿要出着里开室骗都称当或可能间只即受仍"
    "达次逃较再亦欲按骑驶内罪款第镇乡县市区省村两各见"
    ',、:;()《》"×/%'
)
# Function characters that are also surnames: a span ends after them, unless no given name can follow.
_SURNAME_CHARACTERS = frozenset("于向时许和路车钱来应左")
_NOT_GIVEN_NAME = re.compile(f"[^\u4e00-\u9fff]|某|{_ROLES}|公安|本院|他人|非法|同年|当日|次日")
# The segmenter's dictionary tags these common terms as names.
_MISTAGGED_TERMS = frozenset([
    "查明", "司法鉴定", "二人", "银行卡", "海洛因", "支付宝", "许可证", "通知书", "立功", "牟利", "望风",
    "公共安全", "安全法", "由北向南", "由南向北", "由东向西", "由西向东", "经审查", "已达成",
])  # fmt: skip
_ORDINARY_WORDS = frozenset(["陈述", "程度", "金额", "周岁", "任何", "方式", "方向", "明知", "安排"])


def split_around_names(fact: str) -> list[str]:
    """Return the spans of `fact` that have at least two characters and no part of a possible name."""
    names = set(_NAME_AFTER_ROLE.findall(fact)) - _ORDINARY_WORDS
    parts, end = [], 0
    for word, tag in rjieba.tag(fact, False):
        end += len(word)
        if len(word) == 1:
            if word in _SURNAME_CHARACTERS:
                parts.append(word if _NOT_GIVEN_NAME.match(fact, end) else f"{word}\n")
            else:
                parts.append(word if word in _FUNCTION_CHARACTERS else "\n")
        elif word in _MISTAGGED_TERMS or word in _ORDINARY_WORDS:
            parts.append(word)
        elif tag.startswith("nr") or not "\u4e00" <= word[0] <= "\u9fff" or word[:2] in names:
            parts.append("\n")
        elif word[0] in SURNAMES and len(word) <= 3:
            # Such as 高峰: an ordinary word only without its context.
            parts.append(f"\n{word}\n")
        else:
            parts.append(word)
    return [span for span in "".join(parts).split("\n") if len(span) > 1]
