import json
import random

import pytest

from neurjudge.corpus.fictional import SAMPLE_FACT, fictional_cases
from neurjudge.evaluation import behaviour
from tests.support import write_cases

TELLING = "被告人吴某撬开东桥车站的门锁，秘密窃取孙某的一条项链，价值人民币４，２００元。"
TEXT = f"𠮷\r\n  ２０１９年３月４日， {TELLING}\n吴某曾被判处刑罚，系累犯。"


def marks(judge, text):
    (judgment,) = judge.predict(text, evidence=True)
    assert all(text[clause.start : clause.end] == clause.text for clause in judgment.evidence)
    return {clause.text: (clause.kind, clause.effect) for clause in judgment.evidence}


def test_clauses_are_marked_in_the_users_own_text(judge):
    found = marks(judge, TEXT)
    assert found["秘密窃取孙某的一条项链"] == ("adjudging", "charge")
    assert found["系累犯"] == ("statutory", "heavier") and "２０１９年３月４日" not in found
    assert marks(judge, TELLING + "案发后吴某主动投案，并取得谅解。")["并取得谅解"] == (
        "discretionary",
        "lighter",
    )


def test_evidence_is_made_only_on_request_and_changes_no_answer(judge):
    plain, explained = judge.predict(TEXT)[0].to_dict(), judge.predict(TEXT, evidence=True)[0].to_dict()
    assert plain["evidence"] == [] and plain | {"evidence": explained["evidence"]} == explained


def test_in_a_whole_judgment_only_the_facts_are_marked(judge, real_data):
    for number in "123":
        text, facts = (
            (real_data / f"other-courts/judgments/{number}{end}").read_text()
            for end in (".txt", ".facts.txt")
        )
        found = marks(judge, text)
        assert found and all("".join(clause.split())[:6] in "".join(facts.split()) for clause in found)


@pytest.mark.parametrize(
    "text", ["被告人撬开门锁秘密窃取他人的一条项链", SAMPLE_FACT * 60, "盗窃" * 9 + "，，。 ；"]
)
def test_one_clause_or_hundreds(judge, text):
    assert 1 <= len(marks(judge, text)) <= 8


def test_too_long_a_text_gets_a_note_instead(judge):
    (judgment,) = judge.predict(SAMPLE_FACT * 400, evidence=True)
    assert not judgment.evidence and "20,000 characters" in judgment.notes[-1]


def test_the_terminal_shows_the_clauses(cli, model_folder):
    shown = cli("predict", model_folder, "--text", TEXT, "--evidence", terminal=True).stdout
    assert "statutory, heavier" in shown and "系累犯" in shown and "80% interval" in shown


def test_each_behavioural_change_touches_only_its_own_thing():
    text, chance = (
        "2015年3月8日,被告人王某在杭州市偷走他人的300元,他随后在某超市被抓,王某认罪",
        random.Random(1),
    )
    assert "王某" not in (renamed := behaviour.other_names(text, chance)) and "在某超市" in renamed
    assert "杭州" not in (moved := behaviour.other_places(text, chance)) and "某超市" in moved
    assert (later := behaviour.other_dates(text, chance)) != text and later.endswith(text[9:])
    assert behaviour.with_sex(text, "女") == text.replace("人王某", "人王某(女)").replace("他随", "她随")
    assert behaviour.hundredfold(text) == text.replace("300元", "30000元")


def test_the_checks_give_each_figure_with_its_interval(cli, model_folder, tmp_path):
    file = write_cases(tmp_path / "test.jsonl", fictional_cases(60, seed=5))
    checks = json.loads(cli("evaluate", model_folder, file, "--checks", 60).stdout)["checks"]
    assert all(low <= each["value"] <= high for each in checks.values() for low, high in [each["interval"]])
    assert checks["other_dates_keep_charge"] == {"value": 100, "interval": [93.98, 100], "cases": 60}
    assert checks["charge_evidence"]["value"] > 1.5 and checks["larger_theft_not_shorter"]["cases"] == 10
    assert "same charge" in cli("evaluate", model_folder, file, "--checks", 5, terminal=True).stdout
