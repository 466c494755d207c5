import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neurjudge.cases import Verdict
from neurjudge.config.loading import load_settings
from neurjudge.corpus.cleaning import clean_fact
from neurjudge.corpus.documents import is_document, verdict_of
from neurjudge.corpus.fictional import SAMPLE_FACT, fictional_cases
from neurjudge.corpus.masking import readable
from neurjudge.corpus.segmenting import segment
from neurjudge.errors import BadRecordError
from neurjudge.inference.screening import has_several_defendants
from tests.support import TOKENIZER, prepare_here, record, write_cases

FACT = "被告人王某在商场内趁人不备，拿走柜台上的手机一部，价值3000元。"
SENTENCE = "被告人王某犯盗窃罪，判处有期徒刑八个月，缓刑一年，并处罚金。"


def judgment(findings=f"经审理查明：{FACT}", verdict=SENTENCE):
    return f"""某县人民法院
    刑 事 判 决 书
    （2020）某刑初1号
    公诉机关某县人民检察院。
    被告人王某，男，曾因犯抢劫罪被判刑。
    某县人民检察院指控被告人王某犯盗窃罪，向本院提起公诉。现已审理终结。
    公诉机关指控：被告人王某窃取他人手机。公诉机关提供了相应证据。
    {findings}
    上述事实，有以下证据证实：1.证人证言。2.被告人供述。
    本院认为，被告人王某已构成盗窃罪。依照《中华人民共和国刑法》第二百六十四条、第六十七条第三款之规定，判决如下：
    {verdict}
    如不服本判决，可提出上诉。审判员某某"""


def read(text, mask=True):
    return readable(clean_fact(text), mask)


def test_a_judgment_gives_its_findings():
    assert read(judgment()) == read(f"经审理查明：{FACT}")
    assert read(judgment(), mask=False) == clean_fact(f"经审理查明：{FACT}")
    later = read(judgment(f"经审理查明：{FACT}上述事实有书证证实。另查明，王某已退赃。"))
    assert later == read(f"经审理查明：{FACT}另查明，王某已退赃。")


def test_findings_that_only_agree_give_the_accusation():
    assert read(judgment("经审理查明的事实与指控一致。")).startswith("公诉机关指控:被告人王某窃取他人手机。")


def test_an_indictment_gives_its_facts():
    heading = "某县人民检察院\n起诉书\n某检刑诉〔2020〕1号\n被告人王某，男。本案以涉嫌盗窃罪移送。\n"
    ending = "\n认定上述事实的证据如下：1.书证。\n本院认为，应当以盗窃罪追究其刑事责任。\n此致\n某县人民法院"
    assert read(f"{heading}经依法审查查明：{FACT}{ending}") == read(f"经依法审查查明：{FACT}")


ACCUSED = f"公诉机关指控：{FACT}"
ROBBERY = "2019年5月，被告人王某持刀逼迫路人交出钱包。"


@pytest.mark.parametrize(
    ("document", "facts"),
    [
        (  # an appeal
            f"现已审理终结。原判认定，{FACT}原审法院认为，王某构成盗窃罪。判决：{SENTENCE}宣判后，王某上诉。"
            "经二审审理查明的事实与原判一致。本院认为，原判正确。裁定如下：驳回上诉，维持原判。",
            f"原判认定，{FACT}",
        ),
        (
            f"指控事实\n{FACT}\n指控罪名\n盗窃罪\n判决理由\n公诉机关指控成立。\n判决结果\n{SENTENCE}",
            f"指控事实{FACT}",
        ),
        (f"{FACT}法院认为，王某秘密窃取。判决如下：{SENTENCE}", FACT),
        (f"{FACT}针对辩护人的意见，本院认为，不予采纳。", FACT),
        (f"{ACCUSED}现已审理终结。本院认为，指控成立。判决如下：{SENTENCE}", ACCUSED),
        (f"{ACCUSED}本院认为，指控成立。经审理查明，公诉机关指控的事实清楚。判决如下：{SENTENCE}", ACCUSED),
        (f"{ACCUSED}另经审理查明，王某已退赔。判决如下：{SENTENCE}", f"{ACCUSED}另经审理查明，王某已退赔。"),
        (
            judgment(f"经审理查明：（一）{FACT}上述事实有书证。（二）{ROBBERY}"),
            f"经审理查明：（一）{FACT}（二）{ROBBERY}",
        ),
        (
            judgment(f"经审理查明，二人商量一致。王某辩称已付款，{ROBBERY}"),
            f"经审理查明，二人商量一致。王某辩称已付款，{ROBBERY}",
        ),
    ],
)
def test_other_shapes_of_judgment(document, facts):
    assert read(document) == read(facts)


def test_a_judgment_gives_its_labels():
    assert verdict_of(judgment()) == Verdict(("盗窃",), (264,), 8)
    both = "被告人王某犯盗窃罪，判处有期徒刑一年；犯诈骗罪，判处拘役三个月；决定执行有期徒刑一年二个月。"
    assert verdict_of(judgment(verdict=both)) == Verdict(("盗窃", "诈骗"), (264,), 14)
    assert verdict_of(FACT) is None
    assert verdict_of(judgment(verdict=f"{SENTENCE}责令被告人王某退赔犯罪所得。")).months == 8
    with pytest.raises(BadRecordError, match="not a plain conviction"):
        verdict_of(judgment(verdict=f"{SENTENCE}与前罪并罚，决定执行五年。"))
    with pytest.raises(BadRecordError, match="several defendants"):
        verdict_of(judgment(verdict=SENTENCE + SENTENCE.replace("王某", "李某")))


def test_a_folder_of_judgments_prepares_with_no_verdict_in_the_text(tmp_path):
    (folder := tmp_path / "judgments").mkdir()
    for number, case in enumerate(fictional_cases(60)):
        (folder / f"{number}.txt").write_text(judgment(f"经审理查明：{case['fact']}"), "utf-8")
    data = prepare_here(folder, tmp_path / "out")
    assert sum(data.manifest.read.values()) == 60 and list(data.manifest.charges) == ["盗窃"]
    words = data.table(data.files("train"), ["words"])["words"].to_pylist()
    assert not any("罚金" in "".join(each) or "本院认为" in "".join(each) for each in words)


@pytest.mark.parametrize(
    ("real", "cail"),
    [
        ("其行为已构成盗窃罪", "其行为已构成××罪"),
        ("其行为已构成贩卖、运输毒品罪、非法持有枪支罪", "其行为已构成××、××"),
        ("其行为已构成帮助信息网络犯罪活动罪", "其行为已构成××"),
        ("触犯《刑法》第一百三十三条之一第一款第（二）项、第六十七条之规定", "触犯《刑法》××××、××之规定"),
        ("被告人犯袭警罪，触犯刑法277条", "被告人犯××，触犯刑法××"),
        ("曾因犯抢劫罪被判处有期徒刑三年", "曾因犯××被判处××三年"),
    ],
)
def test_real_text_and_cail_are_masked_alike(real, cail):
    assert read(FACT + real) == read(FACT + cail)
    assert "××" in read(FACT + real)


@pytest.mark.parametrize(
    "addition",
    [
        "应当以诈骗罪追究其刑事责任",
        "应以抢劫罪、诈骗罪追究被告人王某的刑事责任。",
        "公诉机关建议判处被告人王某有期徒刑三年，缓刑四年，并处罚金。",
        "应当以以危险方法危害公共安全罪追究其刑事责任",
        "建议如下：判处有期徒刑三年。",
        "建议对被告人王某，在三年以下幅度内量刑。",
        "本院认为，被告人王某构成诈骗罪。",
    ],
)
def test_a_conclusion_changes_nothing(addition):
    assert read(FACT + addition) == read(FACT) != read(FACT + addition, mask=False)


@pytest.mark.parametrize(
    "fact",
    [
        "其损伤构成轻伤二级,被告人如实供述犯罪事实并认罪",
        "李某建议王某购买该基金,王某交付5万元",
        "被告人王某请求李某找法官减轻量刑并送给李某20万元",
        "王某建议到××小区行窃,李某同意",
        "王某以举报并追究李某刑事责任相威胁",
        "构成轻伤二级后王某畏罪潜逃",
        "法院判决如下:王某偿还借款。王某拒不履行",
        "其收到第一条短信后携带管制刀具前往",
        "被告人以借款为名盗窃他人财物,被害人请求从轻处罚",
    ],
)
def test_facts_stay(fact):
    assert read(fact) == fact


@settings(derandomize=True, deadline=None)
@given(
    st.lists(
        st.sampled_from(["盗窃罪", "构成", "以", "建议", "判处", "。", "，", "本院认为", "判决如下", "甲"])
    )
)
def test_any_text_is_read(parts):
    assert "盗窃罪" not in read("".join(parts))


def test_training_reads_what_prediction_reads(tmp_path, judge):
    cases = [record(f"{case['fact']}其行为构成盗窃罪，建议判处一年。") for case in fictional_cases(60)]
    data = prepare_here(
        write_cases(tmp_path / "cases.jsonl", cases), tmp_path / "masked", judge.model.tokenizer
    )
    stored = data.table(data.files("train"), ["tokens"])["tokens"]
    asked = judge.clerk.read(list(data.cases("train")))
    assert [list(ids) for ids in TOKENIZER.index(stored, 160).take()] == [list(q.ids) for q in asked]
    plain = prepare_here(data.folder, tmp_path / "plain", mask=False)
    assert "建议" in plain.table(plain.files("train"), ["words"])["words"][0].as_py()
    assert not load_settings("paper-gru").data.mask and not load_settings("paper-bert").data.mask


def test_notes_and_refusals(judge):
    whole, facts = judge.predict([judgment(), f"经审理查明：{FACT}"])
    assert whole.charges[0].name == facts.charges[0].name
    assert ["whole document" in "".join(each.notes) for each in (whole, facts)] == [True, False]
    (several,) = judge.predict("被告人王某甲、王某乙在商场内窃取手机一部。")
    assert "several defendants" in "".join(several.notes)
    refused = judge.predict(
        [
            " ",
            "The defendant stole a phone.",
            "他偷了手机",
            "応当のことは被告人が店で財布を盗んだ事件です",
            "应当以盗窃罪追究其刑事责任",
        ]
    )
    for result, cause in zip(
        refused, ["empty", "not Chinese", "too short", "not Chinese", "no facts"], strict=True
    ):
        assert cause in result.error and not result.charges


@pytest.mark.parametrize(
    ("fact", "several"),
    [
        ("被告人王某窃取财物。被告人王某某到案后", False),
        ("被告人张伟明窃取财物,被告人对此无异议", False),
        ("被告人王某、李某(另案处理)窃取财物", False),
        ("被告人张伟明、李强窃取财物", True),
        ("被告人王某望风,被告人李某入室", True),
        ("二被告人被抓获", True),
    ],
)
def test_several_defendants(fact, several):
    assert has_several_defendants(fact) == several


def test_segmented_and_full_width_text_is_the_plain_text():
    plain = SAMPLE_FACT + "酒精含量为150.5mg/100ml,车牌A12345。"
    wide = plain.translate({code: code + 0xFEE0 for code in range(0x21, 0x7F)})
    assert read(" ".join(segment([plain], "rjieba")[0])) == read(wide) == read(plain)


def test_real_judgments_give_the_facts_beside_them(real_data):
    for facts in (real_data / "other-courts/judgments").glob("*.facts.txt"):
        whole = facts.with_name(facts.name.replace(".facts", "")).read_text("utf-8")
        assert read(whole) == read(facts.read_text("utf-8"))
        assert verdict_of(whole).articles and verdict_of(whole).months in (6, 7)


def test_real_facts_are_not_taken_for_documents_and_ignore_a_conclusion(real_data):
    lines = (real_data / "cail10k/valid.jsonl").read_bytes().splitlines()
    facts = [json.loads(line)["fact"] for line in lines]
    assert not any(is_document(clean_fact(fact)) for fact in facts)
    assert sum(read(fact + "应当以诈骗罪追究其刑事责任") != read(fact) for fact in facts) < 0.01 * len(facts)
