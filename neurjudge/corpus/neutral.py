"""A fact without what must not sway its judgment: names, places, dates, sex, and lists of evidence."""

import re

from neurjudge.corpus.masking import readable

SURNAMES = (
    "王李张刘陈杨黄赵吴周徐孙马朱胡郭何林罗郑梁谢宋唐许韩邓冯曹彭肖田董潘袁蔡蒋余杜叶程苏魏吕丁沈姚卢姜崔钟"
    "谭陆汪范金石廖贾夏韦傅邹孟熊秦邱江尹薛闫段雷侯龙史陶黎贺顾毛郝龚邵万钱严覃武戴莫孔汤"
)
_FULL_NAME = re.compile(f"被告人([{SURNAMES}](?!某)[\u4e00-\u9fff]{{1,2}})")
_MOST_DEFENDANTS = 20
# Matched on the reversed text, where a place starts with one of a few characters. 超市 and 小区 are none.
_PLACE = re.compile(
    "([省市县区镇乡村])(?<![场民长委价级].)(?![本该某全我邻外各])[\u4e00-\u9fff]"
    "(?<!市[超夜菜集上门股早黑]|区[小社地辖园景林矿库厂校市郊猎渔护发业]|村农|镇乡|乡[老同下回家]|省节)[\u4e00-\u9fff]"
)
# As courts publish them: 王某, 王某某, 王某甲, 王某1, 王**, and after a role, 王××.
HIDDEN_NAME = re.compile(
    r"[\u4e00-\u9fff](?<![省市县区镇乡村街在至到的克])\d?(?:某+|\*+|(?<=被[告害]人.)[×X]+)(?:[甲乙丙丁戊]|\d(?![\d.年月人名次岁余多百千万亿元块克公斤吨亩株棵立美港gk]|,\d{3}(?![\d年])))?"
)
_DATE_NUMBER = re.compile(r"\d(?<!\d\d)\d{0,3}(?=[年月日时分点])")
_SEX = re.compile(r"(?<=被告人某)(?:\([男女]\)|,[男女](?=,))")
_IN_LIST = "(?:(?!案发后|归案后|到案后|另查明|经鉴定)[^。])"
_EVIDENCE_LIST = re.compile(
    f"(?:上述|以上)(?:犯罪)?事实{_IN_LIST}{{0,1000}}(?:证实|证明|证据|为证|佐证){_IN_LIST}*。?"
)


def neutral(fact: str) -> str:
    fact = _EVIDENCE_LIST.sub("", fact).rstrip("。") or fact
    fact = _DATE_NUMBER.sub("0", _without_full_names(HIDDEN_NAME.sub("某", fact)))
    fact = _PLACE.sub(r"\1某", fact[::-1])[::-1]
    return _SEX.sub("", fact).replace("她", "他")


def _without_full_names(fact: str) -> str:
    """Of the defendants. A name has a third character when every mention goes on with it."""
    for written in list(dict.fromkeys(_FULL_NAME.findall(fact)))[:_MOST_DEFENDANTS]:
        whole = fact.count(written) == fact.count(written[:2]) > 1
        fact = fact.replace(written if whole else written[:2], "某")
    return fact


def as_read(cleaned: str, mask: bool) -> str:
    """What a model reads of a cleaned text, in training and in prediction."""
    fact = readable(cleaned, mask)
    return neutral(fact) if mask else fact
