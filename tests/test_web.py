"""The API and the replicas' logic, without Ray."""

import asyncio
import json
import logging
import subprocess
import sys
from types import SimpleNamespace

import pytest
import yaml
from fastapi.testclient import TestClient
from ray.serve.schema import ServeDeploySchema

from neurjudge import NeurJudgeError
from neurjudge.cases import Case
from neurjudge.corpus.fictional import SAMPLE_FACT
from neurjudge.inference.description import Description
from neurjudge.runtime.application import Judges, Options
from neurjudge.runtime.replicas import GatewayReplica, answer_safely, within_budget
from neurjudge.runtime.resources import Cluster, Node
from neurjudge.web import schema
from neurjudge.web.access import KEY_VARIABLE, Access
from neurjudge.web.app import BusyError, create_app
from neurjudge.web.intake import Limits
from tests.processes import ROOT
from tests.support import DirectBackend, roughly

KEY = "a-key-made-for-this-test"
ONE = {"cases": [{"fact": SAMPLE_FACT}]}


@pytest.fixture
def backend(model_folder):
    return DirectBackend(model_folder, {264: "条文"})


@pytest.fixture
def client(backend):
    return TestClient(create_app(backend, Access(), Limits(20_000, 8, 2000)), "http://127.0.0.1")


def test_the_api_gives_the_judges_answer_and_a_bad_case_fails_alone(client, judge):
    bad = [
        7,
        {"id": "x"},
        {"fact": " "},
        {"fact": "事", "assume": "抢劫"},
        {"fact": "事", "assume": {"article": 1}},
    ]
    cases = [{"fact": SAMPLE_FACT}, *bad, {"id": 1, "fact": SAMPLE_FACT, "assume": {"charge": "抢劫"}}]
    response = client.post("/v1/predict", json={"cases": cases})
    first, *failed, last = response.json()["judgments"]
    assert first == roughly(judge.predict(SAMPLE_FACT)[0].to_dict())
    assert last == roughly(judge.predict(SAMPLE_FACT, charge="抢劫")[0].to_dict())
    assert [(j["id"], "error" in j) for j in failed] == [(name, True) for name in "2x456"]
    assert (
        schema.Judgments.model_validate(response.json()) and response.headers["Cache-Control"] == "no-store"
    )


@pytest.mark.parametrize(("language", "note"), [("en", "first 160"), ("zh", "前160个")])
def test_a_shortened_fact_gets_a_note_in_the_language_asked_for(client, language, note):
    response = client.post("/v1/predict", json={"cases": [{"fact": SAMPLE_FACT * 9}], "language": language})
    assert note in response.json()["judgments"][0]["notes"][0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_body_as_people_save_it_needs_no_content_type(client, encoding):
    response = client.post("/v1/predict", content=json.dumps(ONE, ensure_ascii=False).encode(encoding))
    assert response.json() == client.post("/v1/predict", json=ONE).json()


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        ("秘密" * 9000, 413, "max_body_bytes, 20,000"),
        (iter([b" " * 15_000] * 2), 413, "max_body_bytes"),
        (json.dumps({"cases": [{"fact": "秘密"}] * 9}), 422, "max_cases, 8"),
        (json.dumps({"cases": [{"fact": "秘密" * 1001}]}), 422, "max_characters, 2,000"),
        ('{"cases": [{"fact": "秘密"', 422, "not JSON"),
        ('{"cases": [{"fact": "秘密"}]}'.encode("gbk"), 422, "UTF-8"),
        ('{"fact": "秘密"}', 422, "must look like"),
        ('{"cases": [], "assume": {}}', 422, "in each case"),
        ('{"cases": [], "language": []}', 422, "en or zh"),
        ("[" * 9000, 422, "not JSON"),
    ],
    ids=range(10),
)
def test_a_bad_request_is_told_why_without_an_echo(client, body, status, message):
    response = client.post("/v1/predict", content=body)
    assert (
        response.status_code == status
        and message in response.json()["detail"]
        and "秘密" not in response.text
    )


def test_overload_says_when_to_try_again(client, backend):
    backend.busy = True
    response = client.post("/v1/predict", json=ONE)
    assert (response.status_code, response.headers["Retry-After"]) == (503, "2")


def test_the_model_lists_its_labels_and_tells_statute_from_summary(client, judge):
    about = client.get("/v1/model").json()
    articles = {article["number"]: article for article in about["articles"]}
    assert about["id"] == judge.model.id and "盗窃" in about["charges"] and about["limits"]["max_cases"] == 8
    assert articles[264]["text"] == "条文" and "summary" in articles[263] and "text" not in articles[263]


def test_the_documented_examples_work(client):
    document = client.get("/openapi.json").json()
    body = document["paths"]["/v1/predict"]["post"]["requestBody"]["content"]["application/json"]
    assert "Assumption" in document["components"]["schemas"]
    for example in body["examples"].values():
        assert "charges" in client.post("/v1/predict", json=example["value"]).json()["judgments"][0]


def test_without_a_key_only_this_machine_is_served(client):
    for host in ("127.0.0.1", "localhost", "::1"):
        Access().check_host(host)
    for host in ("0.0.0.0", "::", "", "192.0.2.7", "localhost.example"):
        with pytest.raises(NeurJudgeError, match=KEY_VARIABLE):
            Access().check_host(host)
    assert client.post("/v1/predict", json=ONE, headers={"Host": "court.example"}).status_code == 403
    assert client.get("/v1/model", headers={"Host": "[::1]:8000"}).status_code == 200


def test_a_key_guards_the_api(backend, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, "short")
    with pytest.raises(NeurJudgeError, match="16"):
        Access.from_environment()
    monkeypatch.setenv(KEY_VARIABLE, KEY + "\n")
    access = Access.from_environment()
    access.check_host("0.0.0.0")
    client = TestClient(create_app(backend, access, Limits()))
    for header, status in (("", 401), (KEY, 401), (f"Bearer {KEY}x", 401), (f"Bearer {KEY}", 200)):
        assert client.post("/v1/predict", json=ONE, headers={"Authorization": header}).status_code == status
        assert client.get("/v1/model", headers={"Authorization": header}).status_code == status
    assert client.get("/healthz").status_code == client.get("/").status_code == 200


def test_a_judge_that_never_answers_gives_a_refusal():
    cancelled = []

    class Silence:
        def __await__(self):
            return asyncio.Event().wait().__await__()

        def cancel(self):
            cancelled.append(self)

    gateway = object.__new__(GatewayReplica)
    gateway._judges, gateway._timeout = SimpleNamespace(describe=SimpleNamespace(remote=Silence)), 0.01
    with pytest.raises(BusyError, match="No replica"):
        asyncio.run(gateway.describe())
    assert len(cancelled) == 1


def test_a_case_that_breaks_the_model_fails_alone_and_is_not_logged(judge, caplog, monkeypatch):
    class Brittle:
        def answer(self, questions):
            if broken := [question.case.fact for question in questions if question.case.id == "bad"]:
                raise ValueError(broken[0])
            return judge.answer(questions)

    monkeypatch.setattr(logging.getLogger("ray.serve"), "propagate", True)
    good, bad = answer_safely(Brittle(), judge.clerk.read([Case("1", SAMPLE_FACT), Case("bad", "秘密" * 9)]))
    assert good == judge.predict(SAMPLE_FACT)[0] and "ValueError" in bad.error
    assert "ValueError" in caplog.text and "秘密" not in caplog.text


def test_a_request_is_cut_into_parts_by_tokens(judge):
    questions = judge.clerk.read([Case(str(n), "事" * (n - 2)) for n in (150, 40, 60, 12, 100)])
    assert [[len(q.ids) for q in part] for part in within_budget(questions, 100)] == [
        [150],
        [40, 60],
        [12],
        [100],
    ]


def test_replicas_follow_the_cluster_and_leave_room_for_a_successor(model_folder, gru_folder):
    def plan(folder, *nodes, **options):
        return Judges.plan(Options(model="", **options), Description.read(folder), Cluster(list(nodes)))

    assert plan(model_folder, Node(0, 0), Node(16, 0)) == Judges(False, 4, 4, 1024)
    assert plan(gru_folder, Node(2, 0)) == Judges(False, 1, 2, 4096)
    on_gpus = plan(model_folder, Node(8, 2))
    assert on_gpus.on_gpu and (on_gpus.max_replicas + 1) * on_gpus.reserved["num_gpus"] == 2
    assert not plan(model_folder, Node(8, 2), device="cpu").on_gpu
    assert plan(model_folder, Node(0, 0), device="gpu", max_replicas=6).max_replicas == 6


@pytest.mark.parametrize("name", ["local.yaml", "network.yaml"])
def test_the_config_files_are_valid(name):
    config = ServeDeploySchema.model_validate(yaml.safe_load((ROOT / "serve" / name).read_text()))
    assert Options(**config.applications[0].args).model and not config.logging_config.enable_access_log


def test_the_gateway_imports_no_torch():
    code = "import sys, neurjudge.runtime.replicas; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
