import json
import re
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, precision_recall_fscore_support

from neurjudge import Judge
from neurjudge.cases import Case, Verdict
from neurjudge.config.loading import load_settings
from neurjudge.corpus.case_files import labelled_cases
from neurjudge.corpus.fictional import fictional_cases
from neurjudge.corpus.vectors import word_vectors
from neurjudge.evaluation.charts import variants_chart
from neurjudge.evaluation.comparison import comparison_table
from neurjudge.evaluation.evaluate import Evaluation, evaluate
from neurjudge.evaluation.metrics import Outcomes
from neurjudge.progress import SILENT
from neurjudge.training.baselines import tfidf_svm, word2vec_svm
from tests.support import GRU, record, tiny_settings, train_here, write_cases


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 8)), min_size=1, max_size=60))
def test_metrics_agree_with_scikit_learn(pairs):
    gold, predicted = zip(*pairs, strict=True)
    macro = precision_recall_fscore_support(
        gold, predicted, labels=sorted(set(gold)), average="macro", zero_division=0
    )
    expected = [100 * value for value in (accuracy_score(gold, predicted), *macro[:3])]
    assert list(
        Outcomes(*([[label] for label in side] for side in (gold, predicted))).scores().values()
    ) == pytest.approx(expected)


def test_one_of_several_gold_labels_is_a_hit_but_not_exact():
    scores = Outcomes([["a", "b"], ["b"]], [["a"], ["b"]]).scores()
    assert (scores["accuracy"], scores["precision"], scores["recall"]) == (50, 100, 75)
    assert Outcomes([["a", "b"], ["b"]], [["b", "a"], ["b", "a"]]).scores()["accuracy"] == 50


def test_the_bootstrap_interval_matches_the_binomial_one():
    low, high = Outcomes([[0]] * 400, [[0]] * 320 + [[1]] * 80).intervals()["accuracy"]
    assert (low, high) == pytest.approx((80 - 3.92, 80 + 3.92), abs=0.5)


def test_duplicates_are_scored_with_and_without():
    evaluation, verdict = Evaluation(), Verdict(("盗窃",), (264,), 6)
    evaluation.add(Case("1", "甲", verdict, duplicate=True), (("盗窃",), (264,), (9,)))
    evaluation.add(Case("2", "乙", verdict), (("诈骗",), (264,), (9,)))
    summary = evaluation.summary()
    assert summary["charge"]["accuracy"] == 50
    assert (summary["without_duplicates"]["cases"], summary["without_duplicates"]["charge"]["accuracy"]) == (
        1,
        0,
    )


def scores_on(judge, file):
    return evaluate(judge.judge(labelled_cases(str(file))), judge.model.labels, file).summary()


def test_evaluating_repeats_the_scores_seen_in_training(model_folder, prepared):
    judge = Judge(Judge.load(model_folder).model.network_alone())
    rows = prepared.table(prepared.files("valid")).drop_columns(["words", "tokens"]).to_pylist()
    summary = scores_on(judge, write_cases(model_folder.parent / "valid.jsonl", rows))
    assert summary.items() >= {"cases": len(rows), **judge.model.provenance["validation"]}.items()


def test_unknown_labels_count_as_wrong_and_bad_lines_are_counted(model_folder, tmp_path):
    lines = [*fictional_cases(9, 5), record("被告人甲深夜放火烧毁房屋", ["放火"], [114]), "broken"]
    summary = scores_on(Judge.load(model_folder), write_cases(tmp_path / "test.jsonl", lines))
    assert (summary["cases"], summary["charge"]["accuracy"]) == (10, 90)
    assert summary["unknown_labels"] == {"charge": 1, "article": 1} and summary["rejected"] == 1


def test_the_report_is_whole_and_keeps_text_as_text(cli, model_folder, tmp_path):
    hostile = record("<script>alert(1)</script>$\\x$被告人甲深夜放火烧毁房屋", ["<b>放火"], [114]) | {
        "id": "<i>"
    }
    file = write_cases(tmp_path / "test.jsonl", [*fictional_cases(30, 5), hostile])
    result = cli("evaluate", model_folder, file, "--report", tmp_path / "report.html")
    assert json.loads(result.stdout)["cases"] == 31
    page = (tmp_path / "report.html").read_text("utf-8")
    assert len(re.findall("<h2>", page)) == 10 and page.count("<svg") == 6
    assert "1 cases have a gold charge that the model lacks" in page and "β for the article" in page
    assert "&lt;script&gt;" in page and not re.search("<script|<b>放火|<i>", page)
    assert not re.search(r'(src|href)="(?!#|data:)', page)


@pytest.mark.parametrize(("variant", "charts", "views"), [("mtl", 2, 0), ("adc", 3, 0), ("att", 6, 2)])
def test_the_report_shows_what_a_variant_has(cli, prepared, tmp_path, variant, charts, views):
    train_here(prepared, tmp_path, tiny_settings(*GRU, "train.max_steps=2", f"model.variant={variant}"))
    assert cli("evaluate", tmp_path, prepared.folder, "--report", tmp_path / "report.html").returncode == 0
    page = (tmp_path / "report.html").read_text("utf-8")
    assert (page.count("<svg"), page.count("α for the")) == (charts, views)


def test_the_linear_baselines_learn(prepared):
    vectors = word_vectors(prepared, tiny_settings(*GRU).encoder, prepared.folder, SILENT)
    assert tfidf_svm(prepared).summary()["charge"]["accuracy"] == 100
    assert word2vec_svm(prepared, vectors).summary()["charge"]["accuracy"] > 50


def summary_of(value):
    scores = dict.fromkeys(["accuracy", "precision", "recall", "f1"], value)
    return dict.fromkeys(["charge", "article", "term"], scores)


@pytest.mark.parametrize(
    ("official", "protocol", "preset", "published"),
    [
        ("small", "paper", "paper-gru", "89.92"),
        ("big", "paper", "paper-gru", "95.57"),
        ("small", "paper", "paper-bert", "92.91"),
        ("big", "paper", "paper-bert", None),
        ("small", "ladan", "paper-gru", None),
        (None, "paper", "paper-gru", None),
    ],
)
def test_published_scores_appear_only_for_the_same_data_and_protocol(
    prepared, official, protocol, preset, published
):
    read = {"train": 154_592 if official == "small" else 1_710_856}
    manifest = replace(prepared.manifest, official=official, protocol=protocol, read=read)
    results = {"neurjudge+": [summary_of(80), summary_of(82), summary_of(84)], "adc": [summary_of(70)]}
    table = comparison_table(results, manifest, load_settings(preset))
    assert "| NeurJudge+ | 3 | 82.0 ± 2.0 |" in table and "| NeurJudge-ADC | 1 | 70.0 |" in table
    assert published in table if published else "published" not in table
    assert "published" not in comparison_table(
        results, replace(manifest, read={"train": 900}), load_settings(preset)
    )


def test_the_chart_names_each_variant():
    chart = variants_chart({"gcn": [summary_of(80), summary_of(82)], "mtl": [summary_of(70)]})
    assert "NeurJudge-GCN" in chart and "NeurJudge-Mtl" in chart and "Term: recall" in chart
