import json
import time

import pytest
import ray
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from neurjudge import Judge
from neurjudge.corpus.fictional import SAMPLE_FACT
from neurjudge.errors import NeurJudgeError
from neurjudge.runtime.resources import Cluster
from tests.support import GRU, demo_flags, write_cases

pytestmark = pytest.mark.ray


@pytest.fixture(autouse=True)
def nothing_is_small(monkeypatch):
    monkeypatch.setattr("neurjudge.runtime.tasks.SMALL_BYTES", 0)


def test_preparing_on_ray_equals_preparing_in_process(cli, cases_file, prepared, tmp_path):
    result = cli("prepare", "--data", cases_file, "--out", tmp_path / "out", *demo_flags())
    assert result.returncode == 0 and prepared.manifest.fingerprint in result.stdout


def test_auditing_on_ray_equals_auditing_in_process(cli, cases_file, monkeypatch):
    on_ray = cli("audit", "--data", cases_file, "--preset", "demo").stdout
    monkeypatch.setattr("neurjudge.runtime.tasks.SMALL_BYTES", 2**30)
    assert json.loads(on_ray) == json.loads(cli("audit", "--data", cases_file, "--preset", "demo").stdout)


def test_a_bad_file_stops_preparing_with_one_line(cli, tmp_path):
    result = cli(
        "prepare",
        "--data",
        write_cases(tmp_path / "in.jsonl", ["x"]),
        "--out",
        tmp_path / "out",
        *demo_flags(),
    )
    assert (
        result.returncode == 2
        and "Traceback" not in result.stderr
        and "line 1" in result.stderr.splitlines()[-1]
    )


def test_two_workers_train_score_and_do_not_train_again(cli, cases_file, tmp_path):
    command = [
        "train",
        "--data",
        cases_file,
        "--out",
        tmp_path,
        "--workers",
        2,
        *demo_flags("train.epochs=3"),
    ]
    result = cli(*command, "--test")
    assert result.returncode == 0, result.stderr
    assert (
        "2 workers" in result.stderr
        and "cases/s" in result.stderr
        and "pid=" not in result.stderr + result.stdout
    )
    assert Judge.load(tmp_path / "model").predict([SAMPLE_FACT])[0].charges[0].name == "盗窃"
    scored = json.loads(cli("evaluate", tmp_path / "model", tmp_path / "data").stdout)
    assert json.loads((tmp_path / "test.json").read_text()) == scored
    logs = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    assert len(logs.Scalars("valid/charge_f1")) == 3
    assert logs.Scalars("train/loss")[-1].value < logs.Scalars("train/loss")[0].value

    written = (tmp_path / "model/weights.safetensors").stat().st_mtime_ns
    assert "already finished" in cli(*command).stderr
    assert "train.seed=0, not 1" in cli(*command, "--set", "train.seed=1").stderr
    assert (tmp_path / "model/weights.safetensors").stat().st_mtime_ns == written


def test_a_failure_in_the_loop_is_one_line_and_frees_the_workers(cli, prepared, tmp_path):
    diverging = demo_flags(*GRU, "train.head_rate=1e30", "train.encoder_rate=1e30")
    result = cli("train", "--data", prepared.folder, "--out", tmp_path, "--workers", 2, *diverging)
    assert result.returncode == 2 and "finite" in result.stderr.splitlines()[-1]
    deadline = time.monotonic() + 120
    while ray.available_resources().get("CPU") != ray.cluster_resources()["CPU"]:
        assert time.monotonic() < deadline
        time.sleep(0.2)


def test_too_many_workers_fail_before_any_work(cli, cases_file, tmp_path):
    result = cli("train", "--data", cases_file, "--out", tmp_path / "run", "--workers", 9999, *demo_flags())
    assert result.returncode == 2 and "Lower --workers" in result.stderr
    assert not (tmp_path / "run").exists()


def test_a_busy_cluster_is_named():
    cluster = Cluster.current()
    holder = ray.util.placement_group([{"CPU": 1}])
    ray.get(holder.ready())
    try:
        with pytest.raises(NeurJudgeError, match="other jobs"):
            cluster.check_free(cluster.plan("cpu"))
    finally:
        ray.util.remove_placement_group(holder)


def test_reproduce_tabulates_and_runs_only_what_is_missing(cli, cases_file, tmp_path):
    command = ["reproduce", "--data", cases_file, "--out", tmp_path, *demo_flags(*GRU, "train.epochs=1")]
    first = cli(*command, "--variants", "adc:2")
    assert first.returncode == 0, first.stderr
    second = cli(*command, "--variants", "adc:2,tfidf-svm,word2vec-svm")
    assert "2 of 4 runs to do" in second.stderr and "Epoch" not in second.stderr
    assert "| NeurJudge-ADC | 2 |" in second.stdout and "| TF-IDF + SVM | 1 | 100.0 |" in second.stdout
    assert (tmp_path / "table.md").read_text("utf-8") in second.stdout
    assert "NeurJudge-ADC" in (tmp_path / "variants.svg").read_text("utf-8")
    assert len({Judge.load(tmp_path / f"runs/adc-seed{seed}").model.id for seed in (0, 1)}) == 2
