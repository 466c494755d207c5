import json

import numpy as np
import pytest
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer

from neurjudge.corpus.fictional import fictional_cases
from neurjudge.evaluation.contest import contest_scores, term_closeness
from neurjudge.evaluation.metrics import Outcomes
from neurjudge.evaluation.reliability import Answer, Reliability
from neurjudge.law.terms import DEATH, LIFE
from tests.support import record, write_cases


def test_a_term_scores_by_its_distance_in_log_months():
    pairs = [
        (12, 12),
        (12, 14),
        (12, 15),
        (12, 6),
        (12, 36),
        (0, 1),
        (LIFE, LIFE),
        (LIFE, DEATH),
        (300, LIFE),
    ]
    assert term_closeness(*zip(*pairs, strict=True)) == pytest.approx([1, 1, 0.8, 0.4, 0, 0.4, 1, 0, 0])


def test_label_scores_agree_with_scikit_learn():
    chance = np.random.default_rng(0)
    gold, guessed = ([set(chance.integers(40, size=chance.integers(1, 4))) for _ in range(90)] for _ in "ab")
    flags = [MultiLabelBinarizer(classes=range(202)).fit_transform(side) for side in (gold, guessed)]
    expected = np.mean([f1_score(*flags, average=kind, zero_division=1) for kind in ("micro", "macro")])
    outcomes = Outcomes(gold, guessed)
    assert contest_scores(outcomes, outcomes, [1] * 90)["charge"] == pytest.approx(100 * expected)


def test_exported_answers_score_as_evaluate_does(cli, model_folder, tmp_path):
    cases = [*fictional_cases(20, seed=5), record("被告人甲深夜放火烧毁房屋", ["放火", "盗窃"], [114, 264])]
    file, answers = write_cases(tmp_path / "test.jsonl", cases), tmp_path / "answers.jsonl"
    cli("predict", model_folder, file, "--contest", "--out", answers)
    scored, evaluated = (
        json.loads(cli(*c, file).stdout) for c in (["score", answers], ["evaluate", model_folder])
    )
    assert scored["contest"] == evaluated["contest"] and 80 < scored["contest"]["charge"] < 100
    first = json.loads(answers.read_text().splitlines()[0])
    assert (first["accusation"], first["articles"]) == ([190], [58])


def test_a_bad_case_keeps_its_line(cli, model_folder, tmp_path):
    file = write_cases(tmp_path / "in.jsonl", [{"fact": ""}, *fictional_cases(2)])
    lines = cli("predict", model_folder, file, "--contest").stdout.splitlines()
    assert len(lines) == 3 and json.loads(lines[0]) == {"accusation": [], "articles": [], "imprisonment": 0}


@pytest.mark.parametrize(
    ("answers", "words"),
    [
        ([{"accusation": [191], "articles": [58], "imprisonment": 6}] * 2, "2 answers for 1 cases"),
        ([{"accusation": [191], "articles": [264], "imprisonment": 6}], "Line 1"),
        ([{"accusation": [191], "articles": [58], "imprisonment": 6.5}], "Line 1"),
        (['{"accusation": [], "articles": [], "imprisonment": Infinity}'], "Line 1"),
        (["", "[1]"], "Line 2"),
    ],
)
def test_answers_that_are_not_the_contests_are_refused(cli, tmp_path, answers, words):
    gold = write_cases(tmp_path / "gold.jsonl", fictional_cases(1))
    result = cli("score", write_cases(tmp_path / "answers.jsonl", answers), gold)
    assert result.returncode == 2 and words in result.stderr


def test_reliability_by_hand():
    sure = [Answer(0.9, n < 8, False, False, 6, 6 + n, 3, 12) for n in range(10)]
    unsure = [Answer(0.3, n < 5, True, n > 7, 6, -1, 3, 12) for n in range(10)]
    assert Reliability(sure + unsure).scores() == pytest.approx(
        {
            "calibration_error": 15,
            "answered": 50,
            "answered_accuracy": 80,
            "abstains_on_unknown_charges": 100,
            "interval_coverage": 70,
        }
    )
