"""What is read of a fact beside the network: quantities, n-grams, and the neutral text."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neurjudge.corpus.cleaning import clean_fact
from neurjudge.corpus.neutral import neutral
from neurjudge.corpus.quantities import amounts
from neurjudge.inference.measures import harm_amounts, measure
from neurjudge.inference.ngrams import count_ngrams, weigh_ngrams


@pytest.mark.parametrize(
    ("written", "kind", "size"),
    [
        ("价值人民币1，234.5元", "money", 1234.5),
        ("共计３万余元", "money", 3e4),
        ("1.2亿元", "money", 1.2e8),
        ("2万5千元", "money", 25e3),
        ("1万2千5百元", "money", 12_500),
        ("3千5百万元", "money", 35e6),
        ("1亿2000万元", "money", 1.2e8),
        ("每100毫升血液中含酒精104.96毫克", "alcohol", 104.96),
        ("160.6(mg/100m1)", "alcohol", 160.6),
        ("三千五百元", "money", 3500),
        ("壹万贰仟元", "money", 12e3),
        ("十余万元", "money", 1e5),
        ("净重0.35g", "weight", 0.35),
        ("12千克", "weight", 12e3),
        ("五十克", "weight", 50),
        ("186.3mg/100mL", "alcohol", 186.3),
        ("1.8毫克/毫升", "alcohol", 180),
        ("每百毫升中含186毫克/百毫升", "alcohol", 186),
        ("蓄积35.2立方米", "timber", 35.2),
        ("3.5m³", "timber", 3.5),
        ("2公顷", "land", 30),
    ],
)
def test_an_amount_is_read_in_its_unit(written, kind, size):
    (amount,) = amounts(clean_fact(written))
    assert (amount.kind, amount.size) == (kind, pytest.approx(size))


@pytest.mark.parametrize(
    "written", ["2015年3月", "一部16GB手机", "苹果4G手机", "3单元502室", "一单元", "元旦"]
)
def test_other_numbers_are_no_amounts(written):
    assert list(amounts(written)) == []


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.text("0123456789.,一二两十百千万亿点零余多元克٣", max_size=24))
def test_any_run_of_numerals_gives_finite_measures(text):
    assert np.isfinite(measure([text + "元"])).all()


def test_money_paid_back_is_not_the_harm():
    found = harm_amounts("窃得现金5000元,共计5000元。案发后赔偿被害人8000元")
    assert found == {"money": {5000}, "other money": {8000}}


def test_money_taken_is_the_harm_whatever_it_was_for():
    assert harm_amounts("盗窃小卖部现金300元,骗取动迁补偿款2000元") == {"money": {300, 2000}}


def test_a_denied_circumstance_does_not_count():
    plain, denied, named = measure(["被告人的表现甲乙", "无前科且未能赔偿", "有前科且已经赔偿"])
    assert (plain == denied).all() and (named - plain).sum() == 2


def test_places_and_full_names_are_not_read_and_shops_are():
    assert (
        neutral("被告人张伟在杭州市西湖区某小区超市行窃,后张伟逃到农村")
        == "被告人某在某市某区某小区超市行窃,后某逃到农村"
    )
    assert neutral("被告人林志远持刀,林志远逃走") == "被告人某持刀,某逃走"


def test_what_follows_a_list_of_evidence_in_its_sentence_stays():
    assert neutral("窃取手机,上述事实有证言证实,案发后自首") == "窃取手机,案发后自首"


def test_no_measure_falls_as_an_amount_grows():
    rows = measure([f"窃得现金{10**power:09}元" for power in range(2, 8)])
    assert (np.diff(rows, axis=0) >= 0).all() and np.diff(rows, axis=0).any(1).all()


def test_names_dates_sex_and_lists_of_evidence_are_not_read():
    one = "2015年3月8日,被告人王某某(女)偷走李某1的300元,她随后逃走。上述事实,有证言为证。另查明其系累犯"
    other = "2017年11月21日,被告人赵某甲偷走张**的300元,他随后逃走。另查明其系累犯"
    assert neutral(one) == neutral(other) == "0年0月0日,被告人某偷走某的300元,他随后逃走。另查明其系累犯"


def test_an_amount_right_after_a_name_stays_whole():
    assert harm_amounts(neutral("骗取王某5万元,骗取李某1,800元,卖给张某2克冰毒")) == {
        "money": {5e4, 1800},
        "weight": {2},
    }


def test_ngram_rows_have_unit_length_and_skip_the_unknown():
    known = count_ngrams("盗窃手机3部")[0]
    counted = [count_ngrams(text) for text in ("盗窃盗窃", "放火", "手机1200部")]
    values, _, offsets = weigh_ngrams(counted, known, np.ones(len(known), np.float32))
    assert np.diff(offsets).tolist() == [3, 0, 7]
    assert [np.square(part).sum() for part in np.split(values, offsets[1:-1])] == pytest.approx([1, 0, 1])
