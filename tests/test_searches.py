"""Whole searches, in processes of their own."""

import json

import pytest

from neurjudge import Judge
from neurjudge.config.loading import load_settings
from tests.processes import cluster, find_child, kill_family, run, started, wait_for
from tests.support import GRU, demo_flags

pytestmark = pytest.mark.slow


def records(out):
    return [json.loads(file.read_text()) for file in sorted(out.glob("trials/*/trial.json"))]


def statuses(out):
    return [record["status"] for record in records(out)]


def test_a_killed_search_resumes_without_repeating_finished_trials(cases_file, tmp_path):
    command = ["neurjudge", "tune", "--data", cases_file, "--out", tmp_path, "--trials", 2, "--parallel", 1]
    command += demo_flags(*GRU)
    with started(*command) as search:
        wait_for(lambda: len(records(tmp_path)) == 2 and records(tmp_path)[1]["nodes"], search)
        kill_family(search)
    first, second = records(tmp_path)
    assert statuses(tmp_path) == ["finished", "unfinished"]
    trained = (tmp_path / "trials/001/model/weights.safetensors").stat().st_mtime_ns

    resumed = run(*command)
    assert resumed.returncode == 0 and "1 of 2 trials to run" in resumed.stdout, resumed.stdout
    assert records(tmp_path)[0] == first and records(tmp_path)[1]["point"] == second["point"]
    assert statuses(tmp_path)[1] in ("finished", "stopped")
    assert (tmp_path / "trials/001/model/weights.safetensors").stat().st_mtime_ns == trained
    assert Judge.load(tmp_path / "model").model.settings == load_settings(str(tmp_path / "best.yaml"))


def test_stopped_failed_and_killed_trials_free_their_workers(cases_file, tmp_path):
    """Each trial needs all the CPUs, so one that kept its workers would starve the next."""
    out, space = tmp_path / "search", tmp_path / "space.yaml"
    space.write_text("train.head_rate: [1.0e-9]\ntrain.encoder_rate: [1.0e-9]")
    command = ["neurjudge", "tune", "--data", cases_file, "--out", out, "--space", space, "--trials", 4]
    command += ["--workers", 2, "--parallel", 1, *demo_flags(*GRU)]
    with started(*command, log=tmp_path / "log") as search:
        wait_for(lambda: len(records(out)) == 3, search)
        wait_for(lambda: records(out)[2]["nodes"], search)
        find_child(search, "ray::ResourceTrainable").kill()
        assert search.wait(300) == 0, (tmp_path / "log").read_text()
    assert statuses(out) == ["finished", "stopped", "failed", "stopped"]
    assert [len(record["validations"]) for record in records(out)[1::2]] == [1, 1]
    assert [file.parts[-3] for file in out.glob("trials/**/weights.safetensors")] == ["001"]
    assert not list(out.glob("trials/**/*.pt"))


def test_the_job_spreads_trials_over_two_nodes_and_survives_a_diverging_one(cases_file, tmp_path):
    out, space = tmp_path / "search", tmp_path / "space.yaml"
    space.write_text("train.head_rate: [1.0e+30]\ntrain.encoder_rate: [1.0e+30]")
    job = ["ray", "job", "submit", "--", "jobs/tune.py", "--data", cases_file, "--out", out, "--space", space]
    job += ["--trials", 2, "--share", 0.5, *demo_flags(*GRU)]
    with cluster(1, 1) as env:
        assert "Lower --workers" in run(*job, "--workers", 3, env=env).stdout
        result = run(*job, "--test", env=env)
    assert result.returncode == 0 and "2 at a time" in result.stdout, result.stdout
    assert statuses(out) == ["finished", "failed"] and "finite" in records(out)[1]["error"]
    assert len({node for record in records(out) for node in record["nodes"]}) == 2
    assert Judge.load(out).model.provenance["data"]["cases"] == 102
    assert json.loads((out / "test.json").read_text())["best"]["cases"] == 20


def test_a_search_out_of_time_pauses_its_trials_and_continues_later(cases_file, tmp_path):
    command = ["neurjudge", "tune", "--data", cases_file, "--out", tmp_path, "--trials", 1, *demo_flags(*GRU)]
    paused = run(*command, "--minutes", 0)
    assert paused.returncode == 0 and "Time ran out" in paused.stdout, paused.stdout
    assert statuses(tmp_path) == ["unfinished"] and Judge.load(tmp_path).model.provenance["step"] == 13
    assert run(*command).returncode == 0
    assert [step for step, _ in records(tmp_path)[0]["validations"]] == [13, 26, 39, 52, 65, 78]
