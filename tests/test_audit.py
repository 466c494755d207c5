import json

import pytest

from neurjudge.corpus.audit import contradicts_law, names_charge
from tests.support import record, write_cases


@pytest.fixture
def flawed(tmp_path):
    train = [record(f"甲拿走手机{n}") for n in range(25)]
    train += [
        train[0],
        record("甲打伤乙", ["故意伤害"], [134]),
        record("甲" * 200),
        record("应以盗窃罪追究,建议判处有期徒刑六个月"),
        "broken",
    ]
    write_cases(tmp_path / "train.jsonl", train)
    write_cases(tmp_path / "test.jsonl", [train[3], record("甲骗钱又偷钱", ["诈骗", "盗窃"], [266, 264])])
    return tmp_path


def test_the_audit_finds_each_planted_flaw(cli, flawed):
    found = json.loads(cli("audit", "--data", flawed, "--preset", "demo").stdout)
    train, test = found["splits"]["train"], found["splits"]["test"]
    assert train["cases"] == 29 and train["length"]["longest"] == 202
    for flaw in (
        "bad_lines",
        "repeats",
        "truncated",
        "contradictions",
        "name_their_charge",
        "recommend_a_sentence",
    ):
        assert (train[flaw], test[flaw]) == (1, 0), flaw
    for flaw in ("also_in_train", "several_labels", "label_not_in_train"):
        assert (train[flaw], test[flaw]) == (0, 1), flaw
    assert found["charges"] == {"counts": {"盗窃": 28, "故意伤害": 1}, "thin": ["故意伤害"]}
    assert (found["contradictions"][0]["cited"], found["contradictions"][0]["first"]) == (
        [134],
        "train.jsonl, line 27",
    )
    assert found["bad_lines"][0]["at"] == "train.jsonl, line 30"


def test_a_terminal_gets_tables(cli, flawed):
    out = cli("audit", "--data", flawed, "--preset", "paper-gru", terminal=True).stdout
    assert "cut at 350 words" in out and "Commonest contradictions" in out and "1 (50.0%)" in out


def test_prepared_data_has_no_duplicates(cli, prepared):
    splits = json.loads(cli("audit", "--data", prepared.folder, "--preset", "demo").stdout)["splits"]
    assert splits["train"]["cases"] == prepared.manifest.count("train")
    assert splits["train"]["repeats"] == splits["test"]["also_in_train"] == 0


def test_short_forms_and_referring_articles():
    assert names_charge("应当以贩卖毒品罪追究", "走私、贩卖、运输、制造毒品")
    assert not names_charge("曾因犯抢劫罪被判刑,应以××罪追究", "盗窃")
    assert not contradicts_law("抢劫", [269]) and contradicts_law("抢劫", [264])
