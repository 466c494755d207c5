"""What a model of format 1 was trained on and did not record. This file never changes."""

FORMAT_1_FEATURE_NAMES = (
    "sum(money):6-8", "sum(money):8-9", "sum(money):9-10", "sum(money):10-11", "sum(money):11-12",
    "sum(money):12-13", "sum(money):13-15", "sum(money):15-17", "max(money):8-10", "max(money):10-12",
    "max(money):12-14", "max(alcohol):4.4-4.9", "max(alcohol):4.9-5.3", "max(alcohol):5.3-7.3",
    "sum(weight):0.5-1.5", "sum(weight):1.5-2.4", "sum(weight):2.4-3.9", "sum(weight):3.9-6",
    "sum(weight):6-8", "sum(timber):2-3", "sum(timber):3-4", "sum(timber):4-6", "max(land):0-5",
    "max(plants):0-10", "max(other money):6-10", "max(other money):10-14", "log_length",
    "log_date_count", "轻微伤", "轻伤二级", "轻伤一级", "轻伤", "重伤", "死亡", "伤残|级残", "自首|投案",
    "如实供述|坦白", "立功", "累犯", "未遂", "从犯", "未成年|未满", "减轻", "从重", "入户|入室",
    "持刀|持械|凶器", "逃逸", "多次", "扒窃", "数额较大", "数额巨大", "特别巨大", "情节严重", "特别严重",
    "前科|曾因|刑满释放", "谅解", "赔偿", "退赃|退还|退缴|退赔|发还|追回", "伙同|结伙", "从轻",
)  # fmt: skip
