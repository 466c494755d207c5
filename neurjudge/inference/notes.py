"""What a judgment may remark, in both languages."""

from typing import Literal, NamedTuple

Language = Literal["en", "zh"]


class Note(NamedTuple):
    en: str
    zh: str

    def say(self, language: Language, **values: object) -> str:
        return getattr(self, language).format(**values)


SHORTENED = Note(
    "Only the first {limit} of the fact's {length:,} {unit} were read by the network.",
    "案情共{length:,}个词元，神经网络只读取了前{limit}个。",
)
NO_LAWFUL_ARTICLE = Note(
    "The model knows no article for {charge}, so the article does not follow from it.",
    "模型不含{charge}对应的法条，所示法条并非由该罪名推出。",
)
NO_LAWFUL_CHARGE = Note(
    "The model knows no charge under article {article}, so the charge does not follow from it.",
    "模型不含第{article}条对应的罪名，所示罪名并非由该法条推出。",
)
BELOW_MINIMUM = Note(
    "The term is below article {article}'s minimum of {months} months, which needs grounds to mitigate.",
    "该刑期低于第{article}条的法定最低刑（{months}个月），须有减轻处罚情节。",
)
NO_ARTICLE_FOR = Note("The model knows no article for {charge}.", "模型不含{charge}对应的法条。")
ABSTAINED = Note(
    "The model is not sure enough of the charge to answer. These are only its best guesses.",
    "模型对罪名没有足够把握，不作判断。以下仅为其猜测。",
)
TOO_LONG_TO_EXPLAIN = Note(
    "Evidence is marked only in texts of up to {most:,} characters.", "文本超过{most}字，未标注依据。"
)
OTHER_INDEX = Note(
    "The similar cases were indexed by another model, so none is shown.",
    "类案索引由其他模型建立，未显示类案。",
)
WHOLE_DOCUMENT = Note(
    "This is a whole document, so only its facts were read: not its heading, evidence, reasoning or verdict.",
    "输入为完整文书，模型只读取了事实部分，未读取首部、证据、说理和判决结果。",
)
REASONING_LEFT_OUT = Note(
    "The court's reasoning, from 本院认为 on, was not read.", "未读取“本院认为”及其后的说理部分。"
)
SEVERAL_DEFENDANTS = Note(
    "The fact seems to have several defendants, and this one judgment does not tell them apart.",
    "案情似涉及多名被告人，本结果未对各被告人加以区分。",
)
NO_ARTICLES_LEARNED = Note("The model's training cases had no articles.", "模型的训练案例不含法条。")
NO_TERMS_LEARNED = Note("The model's training cases had no terms.", "模型的训练案例不含刑期。")

EMPTY = Note("fact is empty", "案情为空")
NO_FACTS = Note("text holds legal conclusions and no facts", "文本只有法律结论，没有案件事实")
NOT_CHINESE = Note("fact is not Chinese", "案情不是中文")
TOO_SHORT = Note(
    "fact is too short to be a case: it has under {fewest} Chinese characters", "案情过短，不足{fewest}个汉字"
)
