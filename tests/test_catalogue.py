import json
import re
from importlib.resources import files

import cn2an
import pytest

from neurjudge.law.catalogue import CHAPTERS, Tier, articles, charges
from neurjudge.law.naming import normalise_charge
from neurjudge.law.statute import read_statute


@pytest.fixture(scope="module")
def statute(real_data):
    return read_statute(real_data / "law" / "criminal_law_2015.txt")


def entries():
    return [*charges().values(), *articles().values()]


def spans(number, sub=0):
    return [(t.min_months, t.max_months, t.life, t.death) for t in articles()[number].tiers if t.sub == sub]


def test_every_contest_id_is_used_once():
    assert sorted(charge.contest_id for charge in charges().values()) == list(range(1, 203))
    assert sorted(article.contest_id for article in articles().values()) == list(range(1, 184))
    assert list(articles()) == sorted(articles())


@pytest.mark.parametrize("name", ["charges.json", "articles.json"])
def test_files_say_who_wrote_them(name):
    notice = json.loads(files("neurjudge.law").joinpath(name).read_text(encoding="utf-8"))["notice"]
    assert "model-written" in notice
    assert "not the statute" in notice


def test_descriptions_are_short_and_distinct():
    assert all(35 <= len(entry.description) <= 110 for entry in entries())
    assert len({entry.description for entry in entries()}) == len(entries())


def test_charges_point_at_articles_in_force():
    headings = {charge.name for charge in charges().values() if charge.heading}
    assert headings == {"经济犯", "走私", "组织、强迫、引诱、容留、介绍卖淫"}
    for charge in charges().values():
        assert charge.chapter in CHAPTERS
        assert not any(articles()[number].repealed for number in charge.articles)
        if not charge.heading:
            defining = articles()[charge.articles[0]]
            assert defining.chapter == charge.chapter
            assert defining.tiers


def test_referring_articles_follow_the_defining_one():
    assert charges()["抢劫"].articles == (263, 267, 269)
    assert charges()["贪污"].articles[:2] == (382, 383)
    assert charges()["受贿"].articles[:3] == (385, 386, 383)
    assert charges()["危险驾驶"].articles == (133,)


def test_only_articles_without_a_penalty_lack_tiers():
    assert [number for number, article in articles().items() if article.repealed] == [199]
    assert [number for number, article in articles().items() if not article.tiers] == [
        199,
        212,
        356,
        357,
        367,
    ]
    for article in articles().values():
        assert all(0 <= tier.min_months <= tier.max_months <= 180 for tier in article.tiers)


def test_hard_tiers():
    assert spans(133, sub=1) == [(1, 6, False, False)]
    assert spans(347) == [
        (0, 36, False, False),
        (36, 84, False, False),
        (84, 180, False, False),
        (180, 180, True, True),
    ]
    assert spans(348)[-1] == (84, 180, True, False)
    assert spans(144)[-1] == spans(141)[-1]
    assert spans(269) == spans(263)
    assert spans(382) == spans(383) == spans(385) == spans(386) == spans(388)
    assert articles()[383].tiers[-1] == Tier(180, 180, life=True, death=True, sub=0, fixed_term=False)


def test_the_shared_catalogue_cannot_be_changed():
    with pytest.raises(TypeError):
        charges()["盗窃"] = None


@pytest.mark.parametrize(
    ("raw", "name"),
    [
        ("[走私、贩卖、运输、制造]毒品", "走私、贩卖、运输、制造毒品"),
        ("\u3000非法[持有、私藏] [枪支、弹药]罪\n", "非法持有、私藏枪支、弹药"),
        ("传授犯罪方法罪", "传授犯罪方法"),
        ("经济犯罪", "经济犯"),
        (" [资助]恐怖活动犯罪", "资助恐怖活动犯罪"),
        ("间谍罪", "间谍"),
        ("", ""),
    ],
)
def test_normalise_charge(raw, name):
    assert normalise_charge(raw) == name
    assert normalise_charge(name) == name


def test_ids_are_the_contests_line_numbers(real_data):
    names = (real_data / "law" / "accu.txt").read_text(encoding="utf-8").split()
    numbers = (real_data / "law" / "law.txt").read_text(encoding="utf-8").split()
    assert [charges()[name].contest_id for name in names] == list(range(1, 203))
    assert [articles()[int(number)].contest_id for number in numbers] == list(range(1, 184))


def test_real_charges_are_known_and_fit_their_articles(real_data):
    fits = []
    for path in (real_data / "cail13k").glob("*.jsonl"):
        with path.open(encoding="utf-8") as lines:
            for line in lines:
                meta = json.loads(line)["meta"]
                cited = {int(number) for number in meta["relevant_articles"]}
                for name in meta["accusation"]:
                    fits.append(not cited.isdisjoint(charges()[normalise_charge(name)].articles))
    # About 3.5% of the charges come with a wrong or missing article, such as 134 for 234.
    assert sum(fits) / len(fits) > 0.95


def test_chapters_match_the_statute(real_data):
    text = (real_data / "law" / "criminal_law_2015.txt").read_text(encoding="utf-8")
    parts = re.split(r"(?m)^第\w{1,2}章 +(\S+)", text[text.index("第二编") :])
    assert parts[1::2] == list(CHAPTERS.values())
    for number, article in articles().items():
        numeral = cn2an.an2cn(number)
        assert f"\n第{numeral}条" in parts[2 * article.chapter], number


def test_tiers_match_the_statute(statute):
    for number, article in articles().items():
        text = statute[number] + "".join(statute[other] for other in article.refers_to)
        stated = {
            (12 * cn2an.cn2an(low) if low else None, 12 * cn2an.cn2an(high) if high else 180)
            for low, high in re.findall(
                r"(?:处|或者)(?:(\w{1,2})年(?:以上)?)?(?:(\w{1,2})年以下)?有期徒刑", text
            )
        }
        listed = {
            (tier.min_months if tier.min_months > 6 else None, tier.max_months)
            for tier in article.tiers
            if tier.fixed_term and tier.max_months > 6
        }
        # Article 144 borrows only the top tier of 141, and 389 nothing from the sub-article of 390.
        assert listed < stated if number in (144, 389) else listed == stated, number
        assert any(tier.life for tier in article.tiers) == ("无期徒刑" in text), number
        assert any(tier.death for tier in article.tiers) == ("死刑" in text), number
        if "管制，" in text or "管制。" in text or "单处" in text:
            assert min(tier.min_months for tier in article.tiers) == 0, number


def test_descriptions_are_not_the_statute(statute):
    run = 12
    text = "".join(statute.values())
    runs = {text[start : start + run] for start in range(len(text))}
    for entry in entries():
        own = {entry.description[start : start + run] for start in range(len(entry.description) - run + 1)}
        assert not own & runs
