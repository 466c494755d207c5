"""The guard around embedded Ray is tested by what it hands to Ray. No Ray starts here."""

import json
import os
import socket
from pathlib import Path

import pytest
import ray

from neurjudge.errors import NeurJudgeError
from neurjudge.runtime import session
from neurjudge.runtime.reproducing import parse_trials
from neurjudge.runtime.resources import Cluster, Node, Workers


@pytest.fixture
def handed(monkeypatch):
    seen = {}

    def init(address, **options):
        home = Path(os.environ["HOME"])
        seen.update(
            os.environ,
            address=address,
            options=options,
            files={p.name: p.read_text() for p in home.iterdir()},
        )

    monkeypatch.setattr(ray, "init", init)
    monkeypatch.setattr(ray, "shutdown", lambda: None)
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    return seen


def test_embedded_ray_is_confined_and_leaves_the_user_alone(handed, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("RAY_USAGE_STATS_ENABLED", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"):
        monkeypatch.setenv(name, "1")
    before = dict(os.environ)
    with session.ray_session() as running:
        assert os.environ["HOME"] == str(tmp_path)
        assert running.private.stat().st_mode & 0o077 == 0

    assert handed["address"] == "local" and handed["options"]["include_dashboard"] is False
    assert handed["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] == handed["RAY_USAGE_STATS_ENABLED"] == "0"
    assert handed["HOME"] == handed["RAY_TMPDIR"] == str(running.private)
    assert handed["files"] == {"ray_bootstrap_config.yaml": "provider: {type: local}\n"}
    assert handed["RAY_AUTH_MODE"] == "token" and len(handed["RAY_AUTH_TOKEN"]) == 64
    assert handed["GLOO_SOCKET_IFNAME"] == handed["NCCL_SOCKET_IFNAME"] in ("lo", "lo0")
    assert handed["options"]["runtime_env"]["env_vars"]["HOME"] == str(tmp_path)
    assert dict(os.environ) == before and not list(tmp_path.iterdir()) and not running.private.exists()


def test_a_long_temporary_path_is_avoided(handed, monkeypatch, tmp_path):
    monkeypatch.setenv("RAY_TMPDIR", str(tmp_path / ("long" * 9)))
    with session.ray_session():
        assert len(handed["RAY_TMPDIR"]) <= 38


def test_a_ray_imported_too_early_is_not_started(handed, monkeypatch):
    monkeypatch.setattr(ray._private.ray_constants, "ENABLE_RAY_CLUSTER", True)
    with pytest.raises(NeurJudgeError, match=r"127\.0\.0\.1"), session.ray_session():
        pass
    assert not handed


def test_an_address_where_nothing_listens_fails_at_once():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(NeurJudgeError, match="No Ray cluster answers"), session.ray_session(address):
            pass


def test_a_job_may_not_write_into_its_temporary_directory(monkeypatch):
    session.check_outlives_job("runs/one")
    monkeypatch.setenv(
        "RAY_JOB_CONFIG_JSON_ENV_VAR", json.dumps({"runtime_env": {"working_dir": "gcs://x.zip"}})
    )
    for lasting in ("/runs/one", "~/runs", "s3://bucket/run"):
        session.check_outlives_job(lasting)
    with pytest.raises(NeurJudgeError, match="absolute path"):
        session.check_outlives_job("runs/one")


GPUS = Cluster([Node(0, 0), Node(64, 8), Node(8, 4)])
CPUS = Cluster([Node(0, 0), Node(8, 0), Node(6, 0)])


def test_workers_take_every_gpu_or_else_every_node():
    assert GPUS.plan("auto") == Workers(12, 2, gpu=True)
    assert CPUS.plan("auto") == Workers(2, 6, gpu=False)
    assert CPUS.plan("cpu", 4) == Workers(4, 3, gpu=False)
    assert GPUS.share("auto", 2, runs=9) == (Workers(2, 2, gpu=True), 6)
    assert CPUS.share("auto", 1, runs=3) == (Workers(1, 4, gpu=False), 3)


@pytest.mark.parametrize(
    ("cluster", "device", "count", "message"),
    [(CPUS, "gpu", None, "need a GPU"), (GPUS, "gpu", 13, "Ray sees 12"), (CPUS, "cpu", 15, "Ray sees 14")],
)
def test_too_few_resources_are_named(cluster, device, count, message):
    with pytest.raises(NeurJudgeError, match=message):
        cluster.plan(device, count)


def test_trials_take_their_own_number_of_seeds():
    names = [trial.name for trial in parse_trials("NeurJudge+:3, mtl,tfidf-svm,mtl", 2)]
    assert names == [*(f"neurjudge+-seed{n}" for n in range(3)), "mtl-seed0", "mtl-seed1", "tfidf-svm"]
