import os
import subprocess
import sys
from pathlib import Path

import pytest

# Before anything imports Ray: it reads this once, and the tests share one process.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
os.environ["HF_HUB_OFFLINE"] = "1"
os.environ.pop("NEURJUDGE_API_KEY", None)

import ray

from neurjudge import Judge
from neurjudge.corpus.fictional import fictional_cases
from neurjudge.runtime.session import ray_session
from tests.support import GRU, PHRASE_COUNT, prepare_here, tiny_settings, train_here, write_cases


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.get_closest_marker("ray") is not None)


@pytest.fixture(scope="session")
def shared_ray():
    with ray_session("local") as session:
        yield session


@pytest.fixture(autouse=True)
def ray_only_when_asked(request, monkeypatch):
    if request.node.get_closest_marker("ray"):
        request.getfixturevalue("shared_ray")
    else:
        monkeypatch.setattr(ray, "init", lambda *_, **__: pytest.fail("this test must not start Ray"))


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("NEURJUDGE_TEST_DATA")
    if not folder:
        pytest.skip("NEURJUDGE_TEST_DATA does not name the sample of real cases")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def cases_file(tmp_path_factory):
    return write_cases(tmp_path_factory.mktemp("cases") / "cases.jsonl", fictional_cases(240))


@pytest.fixture(scope="session")
def prepared(cases_file, tmp_path_factory):
    return prepare_here(cases_file, tmp_path_factory.mktemp("prepared"), phrase_count=PHRASE_COUNT)


@pytest.fixture(scope="session")
def model_folder(prepared, tmp_path_factory):
    run, _ = train_here(prepared, tmp_path_factory.mktemp("run"), tiny_settings("train.epochs=6"))
    return Path(run.model.path)


@pytest.fixture(scope="session")
def gru_folder(prepared, tmp_path_factory):
    run, _ = train_here(prepared, tmp_path_factory.mktemp("gru"), tiny_settings(*GRU, "train.epochs=4"))
    return Path(run.model.path)


@pytest.fixture(scope="session")
def judge(model_folder):
    return Judge.load(model_folder)


@pytest.fixture
def cli(monkeypatch, capfd):
    """Runs the command in this process. Returns its status, output and errors."""
    from neurjudge.cli.app import main

    def run(*arguments, terminal=False):
        capfd.readouterr()
        monkeypatch.setattr(sys, "argv", ["neurjudge", *map(str, arguments)])
        monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)
        monkeypatch.setenv("COLUMNS", "120")
        with pytest.raises(SystemExit) as stop:
            main()
        sys.stdout.flush()
        return subprocess.CompletedProcess(arguments, stop.value.code, *capfd.readouterr())

    return run


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "none", disk]).returncode:
        pytest.skip("mounting a small file system needs root")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)
