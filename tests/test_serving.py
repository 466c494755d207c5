"""Whole services on 127.0.0.1, under a bounded load."""

import json
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
import requests
import yaml

from neurjudge import Judge
from neurjudge.corpus.fictional import SAMPLE_FACT, fictional_cases
from neurjudge.runtime.indexing import index_cases
from tests.processes import ROOT, cluster, deployed, free_port, run, started, wait_for
from tests.support import roughly, write_cases

pytestmark = pytest.mark.slow
FACTS = [case["fact"] for case in fictional_cases(40, seed=9)]
SECRET = "confidential-fact"
KEY = "a-key-made-for-this-test"


def ask(url, facts, **options):
    body = {"cases": [{"fact": fact} for fact in facts]}
    return requests.post(f"{url}/v1/predict", json=body, timeout=200, **options)


def expected(folder, facts):
    return roughly([judgment.to_dict() for judgment in Judge.load(folder).predict(facts)])


@contextmanager
def load(url, clients, facts=FACTS[:8]):
    """Gives the responses so far. Each client waits for its answer before it asks again."""
    responses, done = [], threading.Event()

    def client():
        while not done.is_set():
            responses.append(ask(url, facts))

    with ThreadPoolExecutor(clients) as pool:
        running = [pool.submit(client) for _ in range(clients)]
        try:
            yield responses
        finally:
            done.set()
    for each in running:
        each.result()


def last_model(responses):
    return responses and responses[-1].json()["judgments"][0]["model"]


def judges(process):
    found = []
    for member in process.children(recursive=True):
        with suppress(psutil.Error):
            found += [member] * ("ServeReplica:neurjudge:Judge" in " ".join(member.cmdline()))
    return found


def test_the_command_serves_scales_survives_and_rolls(model_folder, gru_folder, tmp_path):
    port, metrics, log, current = free_port(), free_port(), tmp_path / "log", tmp_path / "current"
    url = f"http://127.0.0.1:{port}"
    current.symlink_to(gru_folder)
    command = ["neurjudge", "serve", current, "--port", port, "--metrics-port", metrics]
    command += ["--set=threads=1", "--set=max_replicas=2", "--set=idle_seconds=5", "--set=max_waiting=300"]

    def point_at(folder):
        current.unlink()
        current.symlink_to(folder)

    with started(*command, log=log) as service:
        wait_for(lambda: "Metrics are at" in log.read_text(), service)
        assert ask(url, FACTS).json()["judgments"] == expected(gru_folder, FACTS)
        client = subprocess.check_output(
            [sys.executable, ROOT / "serve/client.py", url], input=FACTS[0].encode()
        )
        assert [json.loads(client)] == expected(gru_folder, FACTS[:1])
        family = [service, *service.children(recursive=True)]
        listening = {
            c.laddr.ip for member in family for c in member.net_connections() if c.status == "LISTEN"
        }
        assert listening <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}

        assert ask(url, [SECRET]).ok and ask(url, [SECRET] * 257).status_code == 422
        assert requests.post(f"{url}/v1/predict", data=SECRET * 2**20).status_code == 413
        assert requests.post(f"{url}/v1/predict", data='{"cases": "' + SECRET).status_code == 422
        assert requests.get(f"{url}/{SECRET}?fact={SECRET}").status_code == 404
        with load(url, 4, [SAMPLE_FACT] * 256) as responses:
            refused = wait_for(lambda: [r for r in responses if r.status_code == 503])[0]
        assert refused.headers["Retry-After"] == "2" and "max_waiting" in refused.text
        assert {response.status_code for response in responses} == {200, 503}

        broken = shutil.copytree(model_folder, tmp_path / "broken")
        (broken / "weights.safetensors").write_bytes(b"cut")
        (broken / "neurjudge.json").write_text(
            json.dumps(json.loads((broken / "neurjudge.json").read_bytes()) | {"id": "broken"})
        )
        with load(url, 12, [*FACTS[:7], SECRET]) as responses:
            wait_for(lambda: responses)
            for victim in judges(service):
                victim.kill()
            before = len(responses)
            wait_for(lambda: len(responses) > before + 24 and len(judges(service)) == 2, service)
            point_at(broken)
            wait_for(lambda: "is still serving" in log.read_text(), service)
            point_at(model_folder)
            wait_for(lambda: "Now serving" in log.read_text(), service)
            wait_for(lambda: last_model(responses) == Judge.load(model_folder).model.id)
        assert all(response.ok for response in responses)
        old, new = (expected(folder, [*FACTS[:7], SECRET]) for folder in (gru_folder, model_folder))
        assert all(response.json()["judgments"] in (old, new) for response in responses)
        wait_for(lambda: len(judges(service)) == 1, service)

        exported = requests.get(f"http://127.0.0.1:{metrics}/metrics").text
        for name in ("request_seconds_bucket", "batch_cases_bucket", "batch_tokens_bucket", "cases_total"):
            assert f"ray_neurjudge_{name}" in exported
        private = Path(judges(service)[0].environ()["RAY_TMPDIR"])
        logs = [file for file in private.glob("ray/session_2*/logs/**/*") if file.is_file()]
        assert any("Gateway" in file.name for file in logs) and SECRET not in exported
        assert [file.name for file in [log, *logs] if SECRET.encode() in file.read_bytes()] == []

        service.send_signal(signal.SIGTERM)
        assert service.wait(120) == 0 and not private.exists(), log.read_text()


def write_config(folder, port, model, key=None, host="127.0.0.1"):
    config = yaml.safe_load((ROOT / "serve/local.yaml").read_text())
    config["http_options"] = {"host": host, "port": port} if host else {"port": port}
    config["applications"][0]["args"] = {"model": str(model), "threads": 1, "max_replicas": 1}
    if key:
        config["applications"][0]["runtime_env"] = {"env_vars": {"NEURJUDGE_API_KEY": key}}
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    return folder / "config.yaml"


def test_config_files_serve_run_and_the_job(model_folder, gru_folder, tmp_path):
    port = free_port()
    url, authorised = f"http://127.0.0.1:{port}", {"Authorization": f"Bearer {KEY}"}
    with cluster(2) as env:
        assert deployed(write_config(tmp_path, port, f"file://{gru_folder}"), env)["status"] == "RUNNING"
        with load(url, 2) as responses:
            failed = deployed(write_config(tmp_path, port, tmp_path / "absent"), env)
            assert failed["status"] == "DEPLOY_FAILED" and "no model" in failed["message"]
            assert deployed(write_config(tmp_path, port, model_folder), env)["status"] == "RUNNING"
            wait_for(lambda: last_model(responses) == Judge.load(model_folder).model.id)
        assert all(response.ok for response in responses)
        assert "already serves" in run("neurjudge", "serve", gru_folder, env=env).stdout

        command = [
            "serve",
            "run",
            "--non-blocking",
            "--name=neurjudge",
            "neurjudge.runtime.application:build",
        ]
        decided = write_cases(tmp_path / "decided.jsonl", fictional_cases(30))
        index_cases(str(gru_folder), str(decided), str(index := tmp_path / "index"))
        result = run(*command, f"model={gru_folder}", f"index={index}", env=env | {"NEURJUDGE_API_KEY": KEY})
        assert result.returncode == 0, result.stdout
        wait_for(lambda: ask(url, FACTS[:1]).status_code == 401)
        assert ask(url, FACTS, headers=authorised).json()["judgments"] == expected(gru_folder, FACTS)
        body = {"cases": [{"fact": FACTS[0]}, {"fact": ""}], "evidence": True, "precedents": 2}
        full = requests.post(f"{url}/v1/predict", json=body, headers=authorised, timeout=200).json()
        here = Judge.load(gru_folder, index=index).predict([FACTS[0], ""], evidence=True, precedents=2)
        assert full["judgments"] == roughly([judgment.to_dict() for judgment in here])
        assert "Precedents" in run("serve", "status", env=env).stdout
        assert run("serve", "shutdown", "--yes", env=env).returncode == 0

        file, out = write_cases(tmp_path / "in.jsonl", [{"fact": f} for f in FACTS]), tmp_path / "out.jsonl"
        job = run("ray", "job", "submit", "--", "jobs/predict.py", gru_folder, file, "--out", out, env=env)
        assert job.returncode == 0 and "2 workers" in job.stdout, job.stdout
        assert list(map(json.loads, out.read_bytes().splitlines())) == expected(gru_folder, FACTS)

        # Serve's default for a config file is every address.
        refused = deployed(write_config(tmp_path, port, gru_folder, host=None), env)
        assert refused["status"] == "DEPLOY_FAILED" and "needs an API key" in json.dumps(refused)
