import re

import cn2an
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neurjudge.errors import BadRecordError
from neurjudge.law import catalogue
from neurjudge.law.citing import Term, parse_articles, parse_term
from neurjudge.law.naming import normalise_charge, parse_charges

DRUGS = "走私、贩卖、运输、制造毒品"
seeded = settings(derandomize=True, deadline=None, max_examples=300)


@pytest.mark.parametrize(
    ("cell", "charges"),
    [
        ("盗窃罪", ["盗窃"]),
        (" 盗窃 罪 ", ["盗窃"]),
        ("贩卖毒品", [DRUGS]),
        ("贩卖、运输毒品罪", [DRUGS]),
        ("贩卖，运输毒品罪", [DRUGS]),
        ("【走私、贩卖、运输、制造】毒品", [DRUGS]),
        ("非法持有枪支罪", ["非法持有、私藏枪支、弹药"]),
        ("生产/销售假药罪", ["生产、销售假药"]),
        ("盗窃/诈骗", ["盗窃", "诈骗"]),
        ("容留卖淫", ["引诱、容留、介绍卖淫"]),
        ("抢劫罪（未遂）", ["抢劫"]),
        ("盗窃、诈骗", ["盗窃", "诈骗"]),
        ("盗窃 诈骗", ["盗窃", "诈骗"]),
        ("盗窃罪和诈骗罪", ["盗窃", "诈骗"]),
        ("['盗窃', '诈骗']", ["盗窃", "诈骗"]),
        ("盗窃、贩卖、运输毒品、诈骗", ["盗窃", DRUGS, "诈骗"]),
        ("盗窃、侮辱尸体", ["盗窃、侮辱尸体"]),
        ("掩饰、隐瞒犯罪所得罪；盗窃罪", ["掩饰、隐瞒犯罪所得、犯罪所得收益", "盗窃"]),
        ("抢夺、窃取国有档案罪", ["抢夺、窃取国有档案"]),
        ("危险作业罪、盗窃罪", ["危险作业", "盗窃"]),
    ],
)
def test_charges(cell, charges):
    assert list(parse_charges(cell)) == charges


def test_every_name_stands_for_itself():
    for name, charge in catalogue.charges().items():
        assert parse_charges(name) == (name,) == (normalise_charge(f"{name}罪"),)
        assert all(re.sub(r"[\[\]]", "", form) == name for form in charge.forms[:1])


@seeded
@given(
    st.lists(
        st.sampled_from([n for n, c in catalogue.charges().items() if not c.heading]), min_size=1, max_size=4
    ),
    st.sampled_from([";", "； ", "\n", "|", "罪、", "罪，", "罪 "]),
)
def test_any_charges_joined(names, joint):
    assert list(parse_charges(joint.join(names))) == names


@pytest.mark.parametrize(
    ("cell", "articles"),
    [
        ("264", [264]),
        ("２６４．０", [264]),
        ("第一百三十三条之一", [133]),
        ("133-1", [133]),
        ("第三百零三条第二款", [303]),
        ("[264, 266]", [264, 266]),
        ("《中华人民共和国刑法（2020年修正）》第264条", [264]),
        ("Article 264", [264]),
        ("《中华人民共和国刑法》第三百四十七条第一款、第四款，第六十七条第三款之规定", [347, 67]),
        ("《刑法》第133条之一第一款第（二）项；《刑事诉讼法》第二百零一条", [133]),
        ("第二百六十四条、第七十三条第二、三款", [264, 73]),
    ],
)
def test_articles(cell, articles):
    assert list(parse_articles(cell)) == articles


@seeded
@given(st.lists(st.integers(102, 452), min_size=1, max_size=3), st.booleans(), st.sampled_from("、,；"))
def test_any_articles_joined(numbers, in_chinese, joint):
    cell = joint.join(f"第{cn2an.an2cn(n) if in_chinese else n}条" for n in numbers)
    assert list(parse_articles(cell)) == numbers


@pytest.mark.parametrize(
    ("cell", "term"),
    [
        ("18", Term(18)),
        ("一年六个月", Term(18)),
        ("一年零六个月", Term(18)),
        ("1年半", Term(18)),
        ("1.5年", Term(18)),
        ("18 months", Term(18)),
        ("两年", Term(24)),
        ("半年", Term(6)),
        ("拘役三个月", Term(3)),
        ("拘役一个月十五日", Term(1)),
        ("有期徒刑三年，缓刑四年，并处罚金5,000元", Term(36)),
        ("有期徒刑一年；拘役三个月；决定执行有期徒刑十四个月", Term(14)),
        ("罚金2000元、拘役三个月", Term(3)),
        ("一年（刑期自2020年1月1日起至12月31日止）", Term(12)),
        ("死刑改判无期徒刑", Term(0, life=True)),
        ("管制一年", Term(0)),
        ("免予刑事处罚", Term(0)),
        ("单处罚金二千元", Term(0)),
        ("无期徒刑，剥夺政治权利终身", Term(0, life=True)),
        ("死刑，缓期二年执行", Term(0, death=True)),
    ],
)
def test_terms(cell, term):
    assert parse_term(cell) == term


@pytest.mark.parametrize(
    "cell",
    [
        "6-12",
        "一年至二年",
        "三年以下",
        "缓刑一年",
        "1,6",
        "2016年3月",
        "一年，二年",
        "有期徒刑",
        "1.6",
        "1,5年",
        "三四个月",
        "一年；六个月",
        "2016",
        "缓刑一年，并处罚金",
    ],
)
def test_a_doubtful_term_is_refused(cell):
    with pytest.raises(BadRecordError, match=re.escape(cell)):
        parse_term(cell)


@seeded
@given(
    st.integers(1, 300),
    st.sampled_from([str, cn2an.an2cn]),
    st.sampled_from(["", "有期徒刑", "判处有期徒刑"]),
)
def test_any_term(months, write, opening):
    years, rest = divmod(months, 12)
    assert (
        parse_term(opening + f"{write(years)}年" * bool(years) + f"{write(rest)}个月" * bool(rest)).months
        == months
    )


@seeded
@given(st.text("0129.一二十百零半年个月日第条款之、,;()[]《》罪盗窃 -", max_size=14) | st.text(max_size=8))
def test_any_cell_is_read_or_refused(cell):
    assert all(parse_charges(cell))
    for parse in (parse_articles, parse_term):
        try:
            assert all(value >= 0 for value in parse(cell))
        except BadRecordError as error:
            assert str(error)
