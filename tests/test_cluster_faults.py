"""Lost workers, drivers and nodes. A run that ends with an unbroken run's weights has kept its optimizer
and schedule, and has seen each case once an epoch."""

import shutil
from contextlib import suppress

import psutil
import pytest
import torch

from neurjudge import Judge
from tests.processes import (
    ENVIRONMENT,
    cluster,
    find_child,
    kill_family,
    node,
    run,
    started,
    wait_for,
)
from tests.support import GRU, demo_flags, tiny_settings, train_here

pytestmark = pytest.mark.slow
# Long enough that a fast machine is still training when a test gets hold of its worker.
SETTINGS = (*GRU, "train.epochs=24", "train.checkpoint_steps=5", "train.validate_steps=40")
ONE_CPU = ENVIRONMENT | {"RAY_OVERRIDE_RESOURCES": '{"CPU": 1}'}


@pytest.fixture(scope="module")
def unbroken(prepared, tmp_path_factory):
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        run, _ = train_here(prepared, tmp_path_factory.mktemp("unbroken"), tiny_settings(*SETTINGS))
    finally:
        torch.set_num_threads(threads)
    return Judge.load(run.model).model.id


@pytest.fixture
def command(prepared, unbroken):
    def train_into(out):
        out.mkdir()
        for vectors in prepared.folder.names():  # word2vec's threads make each training of it differ
            if vectors.endswith(".npz"):
                shutil.copy((prepared.folder / vectors).path, out)
        return ["neurjudge", "train", "--data", prepared.folder, "--out", out, *demo_flags(*SETTINGS)]

    return train_into


def worker_in_mid_epoch(out, driver):
    wait_for((out / "checkpoints/latest.pt").exists, driver)
    worker = find_child(psutil.Process(), "ray::RayTrainWorker")
    worker.suspend()
    assert not (out / "model").exists()
    return worker


def test_a_killed_worker_is_replaced(command, unbroken, tmp_path):
    out, log = tmp_path / "run", tmp_path / "log"
    with started(*command(out), env=ONE_CPU, log=log) as driver:
        worker_in_mid_epoch(out, driver).kill()
        assert driver.wait(300) == 0, log.read_text()
    assert "restarted the workers" in log.read_text() and "Resuming after step" in log.read_text()
    assert Judge.load(out).model.id == unbroken


def test_a_killed_driver_leaves_no_process_and_resumes(command, unbroken, tmp_path):
    train = command(out := tmp_path / "run")
    with started(*train, env=ONE_CPU) as driver:
        worker, family = worker_in_mid_epoch(out, driver), driver.children(recursive=True)
        queue = find_child(driver, "ray::_QueueActor")
        driver.kill()
        # While the queue still takes its reports, the worker could finish so short a run.
        assert not psutil.wait_procs([queue], timeout=120)[1]
        with suppress(psutil.NoSuchProcess):
            worker.resume()
        assert not psutil.wait_procs(family, timeout=120)[1]
    resumed = run(*train, env=ONE_CPU)
    assert "Resuming after step" in resumed.stdout and Judge.load(out).model.id == unbroken


def test_a_full_disk_stops_the_command_in_one_line(command, small_disk, tmp_path):
    out, log = small_disk / "run", tmp_path / "log"
    with started(*command(out), env=ONE_CPU, log=log) as driver:
        worker = worker_in_mid_epoch(out, driver)
        with pytest.raises(OSError), (small_disk / "filler").open("wb", buffering=0) as filler:
            while True:
                filler.write(bytes(2**20))
        worker.resume()
        assert driver.wait(300) == 2
    assert "No space left" in log.read_text().splitlines()[-1] and "Traceback" not in log.read_text()
    assert torch.load(out / "checkpoints/latest.pt")["learner"]["steps_done"] >= 5


def test_a_run_waits_for_a_node_and_outlives_it(command, unbroken, tmp_path):
    """The test plays the autoscaler."""
    out, log = tmp_path / "run", tmp_path / "log"
    with cluster(0, RAY_NODE_TYPE_NAME="group") as env, started(*command(out), env=env, log=log) as driver:
        wait_for(lambda: "Waiting up to" in log.read_text(), driver)
        wait_for(lambda: "pending placement groups" in run("ray", "status", env=env).stdout, driver)
        with node(env, 1) as first:
            worker_in_mid_epoch(out, driver)
            kill_family(first)
        with node(env, 1):
            assert driver.wait(400) == 0, log.read_text()
    assert "Resuming after step" in log.read_text() and Judge.load(out).model.id == unbroken


def test_a_node_that_does_not_see_the_storage_is_named_at_the_start(cases_file, small_disk):
    hide = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', small_disk]
    with cluster(1) as env, node(env, 1, hide):
        result = run("neurjudge", "train", "--data", cases_file, "--out", small_disk, *demo_flags(), env=env)
    assert result.returncode == 2 and f"does not see {small_disk}" in result.stdout, result.stdout
    assert not list(small_disk.iterdir())
