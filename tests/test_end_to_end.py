"""Whole commands in processes of their own, as a user runs them."""

import signal
import subprocess
import sys
import zipfile
from contextlib import suppress

import psutil
import pytest

from neurjudge import Judge
from tests.processes import ENVIRONMENT, cluster, run, wait_for
from tests.support import GRU

pytestmark = pytest.mark.slow


def test_the_wheel_runs_the_demo_from_an_empty_folder(tmp_path):
    assert run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path).returncode == 0
    (wheel,) = tmp_path.glob("*.whl")
    assert {name.split("/")[0].split("-")[0] for name in zipfile.ZipFile(wheel).namelist()} == {"neurjudge"}
    site, empty = tmp_path / "site", tmp_path / "empty"
    empty.mkdir()
    assert (
        run(
            sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--target", site, wheel
        ).returncode
        == 0
    )
    installed = ENVIRONMENT | {"PYTHONPATH": str(site)}
    assert (
        str(site)
        in run(sys.executable, "-c", "import neurjudge; print(neurjudge)", cwd=empty, env=installed).stdout
    )

    demo = run(site / "bin/neurjudge", "demo", cwd=empty, env=installed)
    assert demo.returncode == 0, demo.stdout
    assert "fictional" in demo.stdout and "第264条" in demo.stdout and "Try next" in demo.stdout
    arguments = ["neurjudge-demo/model", "neurjudge-demo/data", "--report", "report.html"]
    assert run(site / "bin/neurjudge", "evaluate", *arguments, cwd=empty, env=installed).returncode == 0


def test_an_interrupted_run_listens_on_loopback_only_and_resumes_on_other_workers(cases_file, tmp_path):
    overrides = [part for setting in (*GRU, "train.epochs=20") for part in ("--set", setting)]
    command = [
        "neurjudge",
        "train",
        "--data",
        str(cases_file),
        "--out",
        str(tmp_path),
        "--preset",
        "demo",
        *overrides,
    ]
    with subprocess.Popen(
        [*command, "--workers", "2"], env=ENVIRONMENT, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            wait_for((tmp_path / "checkpoints/latest.pt").exists, process)
            family, addresses = psutil.Process(process.pid).children(recursive=True), set()
            for member in [psutil.Process(process.pid), *family]:
                with suppress(psutil.NoSuchProcess):
                    addresses |= {
                        c.laddr.ip for c in member.net_connections() if c.status == psutil.CONN_LISTEN
                    }
        finally:
            process.send_signal(signal.SIGINT)
        errors = process.communicate(timeout=120)[1]
    assert addresses and addresses <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    assert process.returncode == 130 and "Traceback" not in errors, errors
    assert not (tmp_path / "model").exists()
    assert not psutil.wait_procs(family, timeout=30)[1]

    resumed = run(*command, "--workers", "1")
    assert resumed.returncode == 0 and "Resuming after step" in resumed.stdout, resumed.stdout
    assert len(Judge.load(tmp_path).model.provenance["history"]["validations"]) == 20


@pytest.fixture(scope="module")
def submit():
    with cluster(2) as env:
        yield lambda *arguments: run("ray", "job", "submit", *arguments, env=env)


def test_the_job_says_at_once_that_it_needs_a_gpu(submit):
    result = submit("jobs/train_big.py")
    assert result.returncode and "need a GPU" in result.stdout and "Traceback" not in result.stdout


@pytest.mark.parametrize("form", [[], ["--working-dir", "."]])
def test_the_job_trains_and_scores(submit, form, cases_file, tmp_path):
    flags = [
        "--data",
        cases_file,
        "--out",
        tmp_path,
        "--preset",
        "demo",
        "--workers",
        2,
        "--set",
        "train.max_steps=4",
    ]
    result = submit(*form, "--", "jobs/train_big.py", *flags)
    assert result.returncode == 0 and "Accuracy" in result.stdout, result.stdout
    for logged in (
        "Using the plain path: 4 steps",
        "communication",
        "Where the time went",
        "Blend and calibration",
    ):
        assert logged in result.stdout
    assert Judge.load(tmp_path).model.provenance["step"] == 4


def test_the_job_refuses_an_output_that_ray_would_delete(submit, cases_file):
    result = submit(
        "--working-dir", ".", "--", "jobs/train_big.py", "--data", cases_file, "--out", "runs/lost"
    )
    assert result.returncode and "absolute path" in result.stdout


def test_the_benchmark_runs_without_ray_or_the_data_libraries():
    absent = ["ray", "pyarrow", "pandas", "pydantic", "jieba", "rjieba", "gensim"]
    code = f"import sys, runpy; sys.modules.update(dict.fromkeys({absent})); "
    code += "runpy.run_module('benchmarks.train_step', run_name='__main__')"
    result = run(
        sys.executable, "-c", code, "--layers=1", "--batch-size=1", "--plain-steps=1", "--label-refresh=16"
    )
    assert result.stdout.count("cases/s") == 5 and "by length" in result.stdout, result.stdout


def test_one_process_can_start_embedded_ray_twice():
    program = """
from neurjudge.runtime.session import ray_session
for number in (1, 2):
    with ray_session():
        import ray
        print("answer", ray.get(ray.remote(lambda n: n).remote(number)))
"""
    output = run(sys.executable, "-c", program).stdout
    assert "answer 1" in output and "answer 2" in output, output
