import csv
import io
from dataclasses import replace

import pytest
import torch

from neurjudge.config.loading import load_settings, preset_text, settings_from
from neurjudge.errors import NeurJudgeError
from neurjudge.evaluation.metrics import score_by
from neurjudge.model.graph import mean_degree
from neurjudge.runtime.resources import Cluster, Node, Workers
from neurjudge.spreadsheets import write_csv
from neurjudge.storage import Location
from neurjudge.training.batching import Loader
from neurjudge.training.building import build_model, label_similarities
from neurjudge.training.finishing import finalize_run
from neurjudge.training.labelling import describe_labels
from neurjudge.training.loop import History, fit
from neurjudge.training.step import Learner
from neurjudge.tuning.ledger import Ledger
from neurjudge.tuning.planning import Materials, Planner, trial_settings
from neurjudge.tuning.results import write_results
from neurjudge.tuning.space import Space, material_key, measure
from tests.support import TOKENIZER, demo_flags, new_model, tiny_settings, train_here


def read_space(tmp_path, text, *overrides):
    (tmp_path / "space.yaml").write_text(text)
    return Space.read(tiny_settings(*overrides), str(tmp_path / "space.yaml"))


@pytest.fixture
def planner(prepared, tmp_path):
    settings, labels = tiny_settings("model.dropout=0"), describe_labels(prepared.manifest)
    space = Space.read(settings, None)
    materials = Materials(
        prepared, labels, prepared.load_tokenizer(TOKENIZER), label_similarities(labels, settings, TOKENIZER)
    )
    ledger = Ledger(Location.parse(tmp_path / "search"))
    ledger.claim(settings, {"cases": "these"})
    return Planner(space, space.dimensions([6, 6]), {material_key(settings): materials}, ledger)


def model_at(planner, **point):
    (materials,) = planner.materials.values()
    settings = planner.space.settings_at(point, materials.similarities)
    return build_model(materials.data, materials.labels, settings, materials.vocabulary)


def gradients(model, prepared):
    torch.manual_seed(0)
    learner = Learner(model.network, model.settings, 1)
    learner.accumulate(next(Loader(prepared, model).steps(learner.path)))
    return {name: weight.grad for name, weight in model.network.named_parameters()}


def summary(f1, accuracy=0.0):
    return {task: {"f1": f1, "accuracy": accuracy} for task in ("charge", "article", "term")}


def end(planner, number, score, status="finished"):
    trial, ledger = planner.begin(number), planner.ledger
    trial.status, trial.validations = status, [(13, summary(score))]
    run = ledger.run(trial)
    ((run.model if status == "finished" else run.best_at(13)) / "neurjudge.json").write_json({"id": number})
    (run.checkpoints / "latest.pt").write_text("")
    ledger.save(trial)
    ledger.tidy(trial)
    return trial


def test_tau_changes_a_trials_graph_and_its_gradients(planner, prepared):
    sparse, dense = (model_at(planner, charge_degree=degree) for degree in (0.67, 1.66))
    assert [mean_degree(m.network.charge.adjacency) for m in (sparse, dense)] == pytest.approx([2 / 3, 5 / 3])
    (materials,) = planner.materials.values()
    higher, lower = (measure(m.settings, materials.similarities)["charge_tau"] for m in (sparse, dense))
    assert higher > lower
    assert torch.equal(sparse.network.article.adjacency, model_at(planner).network.article.adjacency)
    assert not torch.allclose(*(gradients(m, prepared)["charge.w_beta"] for m in (sparse, dense)))


def test_lambda_scales_a_trials_gradients(planner, prepared):
    plain, weighted = (gradients(model_at(planner, term_lambda=value), prepared) for value in (1.0, 3.0))
    torch.testing.assert_close(weighted["term.weight"], 3 * plain["term.weight"])
    torch.testing.assert_close(weighted["charge.classifier.weight"], plain["charge.classifier.weight"])


@pytest.mark.parametrize("labels", [4, 79, 202])
@pytest.mark.parametrize("offset", [0.0, 3.0])
def test_no_point_gives_an_empty_or_complete_graph(labels, offset):
    torch.manual_seed(0)
    unit = torch.nn.functional.normalize(torch.randn(labels, 16) + offset)
    similarities, space = [(unit @ unit.T + (unit @ unit.T).T) / 2] * 2, Space.read(tiny_settings(), None)
    dimension = space.dimensions([labels] * 2)["charge_degree"]
    for degree in (dimension.low, dimension.high):
        found = measure(space.settings_at({"charge_degree": degree}, similarities), similarities)
        assert 0 < found["charge_degree"] < (labels - 1) / 2
        assert found["charge_degree"] == pytest.approx(degree, abs=0.1 * degree + 1 / labels)


def test_the_first_trial_is_the_settings_as_given_and_a_resumed_one_keeps_its_point(planner):
    assert settings_from(planner.begin(1).settings) == planner.space.base
    second, third = planner.begin(2), planner.begin(3)
    assert second.point != third.point and second.measured["charge_lambda"] == 1
    assert replace(planner, ledger=Ledger(planner.ledger.folder)).begin(2).point == second.point


def test_proposals_move_towards_what_scored_well(planner):
    for number in range(1, 41):
        weight = planner.begin(number).measured["term_lambda"]
        end(planner, number, 50 - abs(weight - 3), "finished" if number % 2 else "stopped")
    late = sorted(planner.ledger.trials[number].measured["term_lambda"] for number in range(26, 41))
    assert late[len(late) // 2] > 2  # random draws would centre on 1


def test_only_the_leader_and_the_default_keep_a_model(planner):
    for number, score, status in [
        (1, 40, "finished"),
        (2, 50, "finished"),
        (3, 30, "stopped"),
        (4, 60, "stopped"),
        (5, 55, "finished"),
        (6, 99, "failed"),
    ]:
        end(planner, number, score, status)
    ledger = planner.ledger
    files = [
        name for name in (ledger.folder / "trials").names(True) if name.endswith(("neurjudge.json", ".pt"))
    ]
    assert files == ["001/model/neurjudge.json", "004/checkpoints/best-13/neurjudge.json"]

    winner = write_results(ledger, 1.0)
    assert (ledger.model / "neurjudge.json").read_json() == {"id": 4}
    assert load_settings(str(ledger.folder / "best.yaml")) == settings_from(winner.settings)
    rows = csv.DictReader(io.StringIO((ledger.folder / "trials.csv").open().read().decode("utf-8-sig")))
    assert [row["trial"] for row in rows] == ["4", "5", "2", "1", "3", "6"]
    assert (ledger.folder / "search.html").open().read().count(b"<svg") == 3


def test_another_search_or_a_users_folder_is_refused(planner, tmp_path):
    ledger, settings = planner.ledger, planner.space.base
    end(planner, 1, 40)
    with pytest.raises(NeurJudgeError, match=r"train\.seed=0, not 1"):
        ledger.claim(tiny_settings("model.dropout=0", "train.seed=1"), {"cases": "these"})
    with pytest.raises(NeurJudgeError, match="other cases"):
        ledger.claim(settings, {"cases": "those"})
    (tmp_path / "model").mkdir()
    with pytest.raises(NeurJudgeError, match="not from a search"):
        Ledger(Location.parse(tmp_path))


def test_a_file_adds_narrows_and_drops_dimensions(tmp_path):
    text = "train: {head_rate: {low: 1e-4, high: 1e-2, log: true}}\nmodel.graph_layers: {low: 1, high: 3}\n"
    text += "data.segmenter: [jieba, rjieba]\ncharge_degree: [2, 4]\narticle_lambda: null\n"
    space = read_space(tmp_path, text)
    dimensions = space.dimensions([79, 70])
    assert "article_lambda" not in dimensions and dimensions["charge_degree"].choices == (2, 4)
    assert dimensions["train.head_rate"].low == 1e-4 and type(dimensions["model.graph_layers"].high) is int
    assert [choice.data.segmenter for choice in space.material_choices()] == ["rjieba", "jieba"]
    assert list(Space.read(tiny_settings("model.variant=mtl"), None).dimensions([79, 70])) == [
        "article_lambda",
        "term_lambda",
    ]
    direct = read_space(tmp_path, "model.tau: [0.3, [0.2, 0.4]]\nloss.weights: [[1, 1, 2]]")
    assert list(direct.dimensions([79, 70])) == ["model.tau", "loss.weights"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("train.epoch: [1, 2]", "Did you mean train.epochs"),
        ("train.epochs: [0, 2]", "train.epochs cannot be 0"),
        ("train.epochs: 3", "list of choices"),
        ("model.dropout: {low: 0, high: 0.5, log: true}", "no range"),
        ("model.variant: {low: adc, high: mtl}", "no range"),
        ("term_lambda: [-1]", "not negative"),
        ("charge_degree: [78]", "a third of all pairs"),
        ("data.protocol: [paper, all]", "same in all trials"),
        ("- 1", "not a search space"),
    ],
)
def test_a_bad_space_names_its_fault(tmp_path, text, message):
    with pytest.raises(NeurJudgeError, match=message):
        read_space(tmp_path, text).dimensions([79, 70])


def test_bad_options_stop_before_ray_starts(cli, cases_file, tmp_path):
    command = ["tune", "--data", cases_file, "--out", tmp_path, *demo_flags()]
    assert "term_accuracy" in cli(*command, "--metric", "loss").stderr
    assert "--share cannot be 0" in cli(*command, "--share", 0).stderr


def test_the_metric_picks_the_best_step():
    validations = [(1, summary(50, accuracy=70)), (2, summary(40, accuracy=80))]
    assert History("mean_f1", [], validations).best_step == 1
    assert History("term_accuracy", [], validations).best_step == 2
    assert score_by(summary(30) | {"term": {"f1": 60}}, "mean_f1") == 40


def test_a_share_is_the_same_cases_in_every_epoch(prepared):
    thinned = prepared.thinned(0.25)
    loader = Loader(thinned, new_model(prepared, tiny_settings("train.epochs=2")))
    seen = sorted(row for _, rows in loader.plan() for row in rows)
    assert seen == sorted([*range(-(-prepared.manifest.count("train") // 4))] * 2)
    assert thinned.manifest.count("valid") == prepared.manifest.count("valid")


def test_a_one_epoch_trial_still_validates_often_enough_to_be_stopped(planner, prepared):
    trial = planner.begin(1)
    assert trial_settings(trial, prepared).train.validate_steps is None
    short = replace(trial, settings=trial.settings | {"train.epochs": 1}, total_steps=13)
    assert trial_settings(short, prepared).train.validate_steps == 3


def test_a_paused_run_ends_as_an_unbroken_one(prepared, tmp_path):
    settings = tiny_settings("train.epochs=2")
    whole, _ = train_here(prepared, tmp_path / "whole", settings)
    run = replace(whole, folder=Location.parse(tmp_path / "paused"))
    fit(new_model(prepared, settings), prepared, run, lambda event: None, lambda history: False)
    assert not run.finished
    fit(new_model(prepared, settings), prepared, run, lambda event: None)
    finalize_run(run, prepared)
    assert (run.model / "neurjudge.json").read_json()["id"] == (whole.model / "neurjudge.json").read_json()[
        "id"
    ]


def test_trials_share_gpus():
    cluster = Cluster([Node(8, 2), Node(4, 1)])
    assert cluster.share("auto", 1, runs=20, gpu_share=0.25) == (Workers(1, 1, 0.25), 12)
    assert cluster.share("auto", 1, runs=20, gpu_share=0.3)[1] == 9
    with pytest.raises(NeurJudgeError, match="NCCL"):
        cluster.share("auto", 2, runs=4, gpu_share=0.5)
    with pytest.raises(NeurJudgeError, match="needs a GPU"):
        Cluster([Node(8, 0)]).share("auto", 1, runs=4, gpu_share=0.5)


def test_a_written_preset_reads_back(tmp_path):
    settings = tiny_settings("train.head_rate=1e-5", "model.tau=0.1,-0.2", "encoder.vectors=词: #1.bin")
    (tmp_path / "best.yaml").write_text(preset_text(settings), "utf-8")
    assert load_settings(str(tmp_path / "best.yaml")) == settings


def test_csv_cells_stay_text():
    file = io.BytesIO()
    write_csv(file, ["a", "b", "c"], [["=1+1", -0.5, "盗窃"]])
    assert file.getvalue().decode() == "\ufeffa,b,c\r\n'=1+1,-0.5,盗窃\r\n"
