"""Checkpoints in the background, finalizing without workers, the GPU check and the log of waiting times."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from neurjudge.errors import NeurJudgeError
from neurjudge.inference.folder import load_model
from neurjudge.runtime import gpu_check
from neurjudge.runtime.finalizing import map_on_ray
from neurjudge.runtime.workers import train_on_workers
from neurjudge.storage import Location
from neurjudge.timings import Timings, format_timings
from neurjudge.training.blending import fit_blend
from neurjudge.training.events import Stepped
from neurjudge.training.loop import fit
from neurjudge.training.monitor import Monitor
from neurjudge.training.run import Run
from neurjudge.training.sampling import training_sample
from tests.processes import ENVIRONMENT, run, wait_for
from tests.support import GRU, Messages, new_model, tiny_settings, train_here

SETTINGS = (*GRU, "train.epochs=2", "train.label_refresh=8", "train.validate_steps=100")


def test_checkpoints_by_time_do_not_change_the_run(prepared, tmp_path):
    def interrupt(event):
        if isinstance(event, Stepped) and event.step == 12:
            wait_for((tmp_path / "resumed/checkpoints/latest.pt").exists)
            raise KeyboardInterrupt

    frequent, events = tiny_settings(*SETTINGS, "train.checkpoint_minutes=1e-9"), []
    with pytest.raises(KeyboardInterrupt):
        train_here(prepared, tmp_path / "resumed", frequent, interrupt)
    train_here(prepared, tmp_path / "resumed", frequent, events.append)
    train_here(prepared, tmp_path / "whole", tiny_settings(*SETTINGS, "train.checkpoint_minutes=null"))
    assert events[0].step == 8 and load_model(tmp_path / "resumed").id == load_model(tmp_path / "whole").id


def test_training_continues_while_a_snapshot_is_written(prepared, tmp_path, monkeypatch):
    later_step, save_checkpoint, saved = threading.Event(), Run.save_checkpoint, {}
    model, expected = new_model(prepared, tiny_settings(*SETTINGS, "train.checkpoint_steps=16")), {}

    def save_late(run, state, best_step):
        assert later_step.wait(120)
        saved[state["learner"]["steps_done"]] = state["learner"]["network"]["term.weight"]
        save_checkpoint(run, state, best_step)

    def notify(event):
        if isinstance(event, Stepped):
            expected[event.step] = model.network.term.weight.detach().clone()
            if event.step == 24:
                later_step.set()

    monkeypatch.setattr(Run, "save_checkpoint", save_late)
    fit(model, prepared, Run(Location.parse(tmp_path)), notify)
    assert torch.equal(saved[16], expected[16]) and not torch.equal(saved[16], expected[24])


def test_a_trained_run_is_finalized_without_workers(prepared, tmp_path):
    model, trained = new_model(prepared, tiny_settings(*SETTINGS)), Run(Location.parse(tmp_path))
    fit(model, prepared, trained, lambda _: None)
    assert trained.is_trained and not trained.finished
    train_on_workers(model, prepared, trained, None, None, Messages())  # starting Ray would fail this test
    finished = load_model(tmp_path)
    assert finished.blend and finished.calibration and finished.provenance["history"]["validations"]


def test_loading_on_another_thread_does_not_change_a_new_model(prepared, model_folder):
    """`reproduce` finalizes one run while it builds the next."""
    expected = new_model(prepared, tiny_settings()).network.state_dict()
    with ThreadPoolExecutor(1) as executor:
        loads = [executor.submit(load_model, model_folder) for _ in range(5)]
        while not loads[-1].done():
            actual = new_model(prepared, tiny_settings()).network.state_dict()
            torch.testing.assert_close(actual, expected, atol=0, rtol=0)


@pytest.mark.ray
def test_the_blend_from_ray_tasks_equals_the_one_from_one_process(prepared, gru_folder):
    sample = training_sample(prepared, load_model(gru_folder))
    assert training_sample(prepared, load_model(gru_folder), map_tasks=map_on_ray).facts == sample.facts
    expected, actual = vars(fit_blend(sample)), vars(fit_blend(sample, map_tasks=map_on_ray))
    for name, array in expected.items():
        np.testing.assert_allclose(actual[name], array, atol=2e-3, err_msg=name)


@pytest.mark.slow
@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a GPU that Ray counts and torch cannot use")
def test_an_unusable_gpu_is_reported_before_any_download(tmp_path):
    env = ENVIRONMENT | {"RAY_OVERRIDE_RESOURCES": '{"GPU": 1}', "NEURJUDGE_CACHE": str(tmp_path / "cache")}
    result = run(
        "neurjudge", "train", "--data", "cail-big", "--preset", "big", "--out", tmp_path / "run", env=env
    )
    assert result.returncode == 2 and "GPU 0 of the node" in result.stdout, result.stdout
    assert "Traceback" not in result.stdout and not list(tmp_path.iterdir())


def test_gpu_problem_names_the_architectures(monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(torch, "ones", fail)
    monkeypatch.setattr(torch.version, "cuda", "13.2")
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "Tesla V100")
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (7, 0))
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90"])
    problem = gpu_check.get_gpu_problem()
    assert "Tesla V100 (sm_70)" in problem and "built for sm_75, sm_90" in problem


def test_a_damaged_training_result_is_named(tmp_path):
    (tmp_path / "checkpoints").mkdir()
    (tmp_path / "checkpoints/result.npz").write_bytes(b"PK\x03\x04cut")
    with pytest.raises(NeurJudgeError, match=r"result\.npz is damaged"):
        Run(Location.parse(tmp_path)).load_training_result()


@pytest.mark.parametrize(
    ("world_size", "node_count", "communication", "warning"),
    [(2, 1, 0.6, "one worker"), (2, 1, 0.4, None), (8, 1, 0.6, None), (8, 2, 0.6, "one node's workers")],
)
def test_monitor_warns_once_when_fewer_workers_would_be_faster(
    tmp_path, world_size, node_count, communication, warning
):
    messages, timings = Messages(), Timings()
    monitor = Monitor(tmp_path, messages, timings)
    monitor.node_count = node_count
    seconds = {"data": 0.1, "compute": 0.9 - communication, "communication": communication, "update": 0.0}
    for step in range(1, 6):
        monitor(Stepped(step, 10, 0.5, 1.0, 1e-4, 16, 1, 1.0, seconds, world_size))
    monitor.close()
    assert [warning in line and "60% of each step" in line for line in messages.lines] == [True] * bool(
        warning
    )
    table = format_timings(timings.get_seconds())
    assert table.splitlines()[-2].split() == ["Steps:", "waiting", "on", "data", "0.5", "10%"]
