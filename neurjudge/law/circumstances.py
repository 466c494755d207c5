"""Circumstances that bear on the term, by the words that courts use for them."""

import re

# The Criminal Law itself names these: in its general part, or in an offence's tiers.
STATUTORY = (
    *("轻微伤", "轻伤二级", "轻伤一级", "轻伤", "重伤", "死亡", "伤残|级残"),
    *("自首|投案", "如实供述|坦白", "立功", "累犯", "未遂", "从犯", "未成年|未满", "减轻", "从重"),
    *("入户|入室", "持刀|持械|凶器", "逃逸", "多次", "扒窃"),
    *("数额较大", "数额巨大", "特别巨大", "情节严重", "特别严重"),
)
DISCRETIONARY = (
    *("前科|曾因|刑满释放", "谅解", "赔偿", "退赃|退还|退缴|退赔|发还|追回", "伙同|结伙", "从轻"),
)
# Each looks back from its end, so that the search can skip to its first character. 无前科 is no record.
CIRCUMSTANCES = [
    re.compile(
        "|".join(
            f"{w}(?<![无未不非]{w})(?<!没有{w}|未能{w}|未予{w})(?<!不构成{w}|未取得{w})"
            for w in words.split("|")
        )
    )
    for words in (*STATUTORY, *DISCRETIONARY)
]
# Money after one of these words is not the harm done, unless the clause is about taking it.
OTHER_MONEY = re.compile(
    "(?:^|[,。;])(?:(?!骗|窃|贪污|侵[吞占]|挪用)[^,。;])*?(?:赔|退[还缴回出赃]|补偿|归还|发还|追回|销赃|变卖|卖[给得了]|获利|挥霍)[^,。;]*$"
)
