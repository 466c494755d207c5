import json

import pytest
import torch

from neurjudge import Judge
from neurjudge.cases import Assumption
from neurjudge.corpus.fictional import SAMPLE_FACT, fictional_cases
from neurjudge.errors import NeurJudgeError
from neurjudge.inference.description import Description
from neurjudge.inference.folder import load_model
from neurjudge.law.own import OwnLaw
from neurjudge.training.building import build_model
from neurjudge.training.continuing import continued_settings
from neurjudge.training.labelling import describe_labels
from tests.support import Messages, flat, prepare_here, record, tiny_settings, train_here, write_cases

THROWN = "被告人{}从{}楼阳台将花盆扔向楼下人行道，花盆落在行人身旁。"
LABELS = "charges:\n  高空抛物罪: 从高处抛掷物品。\narticles:\n  第二百九十八条: 高空抛物\n"


@pytest.fixture
def new_cases(tmp_path):
    thrown = [record(THROWN.format(n, f), ["高空抛物"], [298], 4) for n in ("甲", "乙") for f in range(30)]
    return write_cases(tmp_path / "new.jsonl", [*fictional_cases(120), *thrown])


@pytest.fixture
def labels_file(tmp_path):
    (tmp_path / "labels.yaml").write_text(LABELS, "utf-8-sig")
    return str(tmp_path / "labels.yaml")


def test_a_label_with_no_description_says_how_to_add_one(tmp_path, new_cases, labels_file):
    manifest = prepare_here(new_cases, tmp_path / "data", chunk_bytes=9000).manifest
    with pytest.raises(NeurJudgeError, match=r"高空抛物 has no description.*new.jsonl, line 121.*--labels"):
        describe_labels(manifest)
    with pytest.raises(NeurJudgeError, match=r"article 298 has no description.*--statute"):
        describe_labels(manifest, OwnLaw({"高空抛物": "抛掷物品"}))
    labels = describe_labels(manifest, OwnLaw.read(labels_file, None))
    assert "抛掷物品" in labels.charges["高空抛物"] and labels.articles[298] == "高空抛物"


def test_the_law_of_2023_describes_new_articles(tmp_path, new_cases, real_data):
    statute = OwnLaw.read(None, str(real_data / "law/criminal_law_2023.md")).statute
    manifest = prepare_here(new_cases, tmp_path / "data").manifest
    labels = describe_labels(manifest, OwnLaw({"高空抛物": "抛掷物品"}, statute=statute))
    assert labels.wording(298) == {"text": statute[298]}


@pytest.mark.parametrize(
    "content", ["盗窃: 说明", "charges: [盗窃]", "charges: {盗窃: }", "articles: {甲: 说明}"]
)
def test_a_wrong_labels_file(tmp_path, content):
    (tmp_path / "labels.yaml").write_text(content, "utf-8")
    with pytest.raises(NeurJudgeError, match=r"labels\.yaml"):
        OwnLaw.read(str(tmp_path / "labels.yaml"), None)


@pytest.mark.parametrize("folder", ["model_folder", "gru_folder"])
def test_fine_tuning_starts_from_every_weight(request, folder, tmp_path, new_cases, labels_file):
    start = load_model(request.getfixturevalue(folder))
    data = prepare_here(new_cases, tmp_path / "data")
    labels = describe_labels(data.manifest, OwnLaw.read(labels_file, None), start.labels)
    model = build_model(data, labels, start.settings, start)
    assert labels.charges.keys() - start.labels.charges.keys() == {"高空抛物"}
    for place, number in enumerate(start.labels.articles):
        row = model.network.article.classifier.weight[list(labels.articles).index(number)]
        assert torch.equal(row, start.network.article.classifier.weight[place])
    assert torch.equal(model.network.term.weight, start.network.term.weight)


def test_fine_tuning_keeps_the_shape_and_warns_of_absent_charges(model_folder, tmp_path):
    start = Description.read(model_folder)
    assert continued_settings(start, "small", ["train.epochs=2"]).encoder == start.settings.encoder
    with pytest.raises(NeurJudgeError, match=r"encoder\.name stays tiny"):
        continued_settings(start, None, ["encoder.name=gru"])
    thefts = write_cases(tmp_path / "a.jsonl", [record(f"事实{n}") for n in range(50)])
    labels = describe_labels(
        prepare_here(thefts, tmp_path / "data").manifest, None, start.labels, said := Messages()
    )
    assert labels == start.labels and "unlearn" in said.lines[0]


@pytest.mark.ray
def test_train_init_learns_an_added_label(cli, model_folder, tmp_path, new_cases, labels_file):
    command = ["train", "--data", new_cases, "--out", tmp_path / "run", "--labels", labels_file]
    result = cli(*command, "--init", model_folder)
    assert result.returncode == 0, result.stderr
    judge = Judge.load(tmp_path / "run")
    thrown, theft = judge.predict([THROWN.format("丙", 50), SAMPLE_FACT])
    assert (thrown.charges[0].name, thrown.articles[0].number) == ("高空抛物", 298)
    assert theft.charges[0].name == Judge.load(model_folder).predict(SAMPLE_FACT)[0].charges[0].name
    assert judge.model.provenance["init"] == Description.read(model_folder).id
    assert "holds a run with" in cli(*command, "--init", tmp_path / "run").stderr


def test_cases_train_the_tasks_that_they_have(tmp_path):
    cases = [flat(case) for case in fictional_cases(240)]
    for number, case in enumerate(cases):
        case.pop(["accusation", "relevant_articles", "imprisonment"][number % 3])
    data = prepare_here(write_cases(tmp_path / "a.jsonl", cases), tmp_path / "data")
    assert sum(data.manifest.lacking.values()) == data.manifest.count("train")
    _, model = train_here(data, tmp_path / "run", tiny_settings("train.epochs=6"))
    scores = model.provenance["validation"]
    assert scores["charge"]["accuracy"] > 80 and scores["article"]["accuracy"] > 80 and "term" in scores


def test_a_model_of_charges_alone_gives_no_article_or_term(tmp_path, cli, cases_file):
    cases = [{"fact": case["fact"], "罪名": case["meta"]["accusation"]} for case in fictional_cases(120)]
    data = prepare_here(write_cases(tmp_path / "a.jsonl", cases), tmp_path / "data")
    run, _ = train_here(data, tmp_path / "run", tiny_settings("train.epochs=2"))
    (judgment,) = Judge.load(run.model).predict(SAMPLE_FACT, charge="盗窃")
    assert (judgment.articles, judgment.to_dict()["term"], judgment.assumed) == ((), None, Assumption("盗窃"))
    assert "no articles" in " ".join(judgment.notes) and "no terms" in " ".join(judgment.notes)
    scores = json.loads(cli("evaluate", run.model, cases_file, "--report", tmp_path / "report.html").stdout)
    assert scores["not_scored"] == {"article": 240, "term": 240} and "term" not in scores
    for name in ("out.csv", "out.parquet"):
        assert cli("predict", run.model, cases_file, "--out", tmp_path / name).returncode == 0
    assert "charge" in cli("predict", run.model, "--text", SAMPLE_FACT, terminal=True).stdout
    assert (
        cli("export", run.model, "--out", tmp_path / "int8", "--int8", "--data", cases_file).returncode == 0
    )
