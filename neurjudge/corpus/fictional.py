"""Fictional cases for the demo, from model-written templates. No score on them means anything."""

import random
from typing import Any

SAMPLE_FACT = (
    "2021年5月3日晚，被告人周某趁店主不备，将柜台上的一部手机偷偷拿走，经鉴定价值人民币4200元。"
    "案发后周某主动投案，并退还了赃物。"
)

# Charge, article, months for an ordinary case, and ways to tell it.
_OFFENCES = [
    ("盗窃", 264, 8, (
        "趁{victim}不备，将其放在{place}的{thing}偷偷拿走，经鉴定价值人民币{amount}元",
        "撬开{place}的门锁，秘密窃取{victim}的{thing}，价值人民币{amount}元",
    )),
    ("抢劫", 263, 48, (
        "在{place}持刀威胁{victim}，当场劫走{thing}，价值人民币{amount}元",
        "在{place}将{victim}按倒捆住，使其不能反抗，强行劫取现金{amount}元",
    )),
    ("诈骗", 266, 18, (
        "谎称能低价买到{thing}，骗得{victim}转账{amount}元后失去联系",
        "在{place}冒充客服，虚构退款事由，骗取{victim}人民币{amount}元",
    )),
    ("故意伤害", 234, 11, (
        "在{place}因琐事与{victim}争吵，挥拳打伤其面部，经鉴定为轻伤二级",
        "在{place}持木棍殴打{victim}，致其肋骨骨折，损伤程度为轻伤一级",
    )),
    ("危险驾驶", 133, 2, (
        "饮酒后驾驶小型轿车，行至{place}附近被查获，血液酒精含量为{alcohol}毫克每百毫升",
        "醉酒驾驶摩托车经过{place}，经抽血检验，酒精含量为{alcohol}毫克每百毫升",
    )),
    ("走私、贩卖、运输、制造毒品", 347, 30, (
        "在{place}以{amount}元的价格向{victim}出售甲基苯丙胺，交易时被抓获",
        "经电话联系，将一包海洛因送到{place}卖给{victim}，收取毒资{amount}元",
    )),
]  # fmt: skip
_ENDINGS = [
    ("案发后{name}主动投案，并取得谅解。", 0.6),
    ("{name}到案后如实供述。", 1.0),
    ("{name}曾被判处刑罚，系累犯。", 1.6),
]
_SURNAMES = "赵钱孙李周吴郑王冯陈"
_PLACES = ("青禾超市", "望湖小区", "东桥车站", "杏林夜市", "云岭网吧", "南岸停车场")
_THINGS = ("一部手机", "一台笔记本电脑", "一辆电动车", "一条项链", "一只挎包")


def fictional_cases(count: int, seed: int = 0) -> list[dict[str, Any]]:
    """Records in CAIL's format."""
    chance = random.Random(seed)
    records = []
    for number in range(count):
        charge, article, months, tellings = _OFFENCES[number % len(_OFFENCES)]
        ending, severity = chance.choice(_ENDINGS)
        name, victim = (f"{surname}某" for surname in chance.sample(_SURNAMES, 2))
        date = f"{chance.randint(2012, 2022)}年{chance.randint(1, 12)}月{chance.randint(1, 28)}日"
        fact = f"{date}，被告人{name}{chance.choice(tellings)}。{ending}".format(
            name=name,
            victim=victim,
            place=chance.choice(_PLACES),
            thing=chance.choice(_THINGS),
            amount=chance.randrange(3000, 9000, 100),
            alcohol=chance.randint(90, 220),
        )
        term = {"imprisonment": round(months * severity), "life_imprisonment": False, "death_penalty": False}
        meta = {"accusation": [charge], "relevant_articles": [article], "term_of_imprisonment": term}
        records.append({"fact": fact, "meta": meta})
    return records
