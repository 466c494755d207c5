import json

import numpy as np
import pyarrow.parquet as pq
import pytest
from fastapi.testclient import TestClient

from neurjudge import Judge, NeurJudgeError
from neurjudge.cases import Case, Extras, Verdict
from neurjudge.corpus.fictional import SAMPLE_FACT, fictional_cases
from neurjudge.inference import precedents
from neurjudge.runtime.indexing import index_cases
from neurjudge.storage import Location
from neurjudge.web import schema
from neurjudge.web.access import Access
from neurjudge.web.app import create_app
from neurjudge.web.intake import Limits
from tests.support import DirectBackend, roughly, write_cases

CASES = [case | {"id": f"案{number}"} for number, case in enumerate(fictional_cases(60, seed=4))]


@pytest.fixture(scope="module")
def index(model_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("index")
    file = write_cases(folder / "decided.jsonl", [*CASES, "broken"])
    assert index_cases(str(model_folder), str(file), str(folder / "index")) == 60
    return folder / "index"


def test_a_decided_case_finds_itself_and_its_like(model_folder, index):
    case, judge = CASES[7], Judge.load(model_folder, index=index)
    found, empty = judge.predict([case["fact"], ""], precedents=4)
    first, months = found.precedents[0], case["meta"]["term_of_imprisonment"]["imprisonment"]
    assert (first.id, first.fact, first.months, first.similarity) == ("案7", case["fact"], months, 1)
    assert [each.charges for each in found.precedents] == [case["meta"]["accusation"]] * 4 and empty.error
    assert len(judge.predict(SAMPLE_FACT, precedents=99)[0].precedents) == 60
    assert judge.predict(SAMPLE_FACT)[0].precedents == ()


def test_every_interface_gives_the_same(cli, model_folder, index, tmp_path):
    here = (
        Judge.load(model_folder, index=index).predict(SAMPLE_FACT, evidence=True, precedents=3)[0].to_dict()
    )
    command = ["predict", model_folder, "--text", SAMPLE_FACT, "--index", index, "--evidence"]
    assert json.loads(cli(*command).stdout) == here
    assert f"Similar case {here['precedents'][0]['id']}" in cli(*command, terminal=True).stdout
    for name in ("out.parquet", "out.csv"):
        cli(*command, "--out", tmp_path / name)
    (row,) = pq.read_table(tmp_path / "out.parquet").to_pylist()
    assert all(row[field] == here[field] for field in ("term", "abstain", "evidence", "precedents"))
    assert here["evidence"][0]["text"] in (tmp_path / "out.csv").read_text("utf-8")

    client = TestClient(
        create_app(DirectBackend(model_folder, index=index), Access(), Limits()), "http://127.0.0.1"
    )
    answer = client.post(
        "/v1/predict", json={"cases": [{"fact": SAMPLE_FACT}], "evidence": True, "precedents": 3}
    )
    assert answer.json()["judgments"] == [roughly(here)] and schema.Judgments.model_validate(answer.json())
    assert client.get("/v1/model").json()["indexed_cases"] == 60


@pytest.mark.parametrize(
    ("extras", "words"),
    [
        ({"precedents": 1}, "no index"),
        ({"precedents": 21}, "max_precedents"),
        ({"precedents": True}, "count"),
        ({"evidence": "yes"}, "true or false"),
        ({"evidence": True, "cases": [{"fact": SAMPLE_FACT}] * 17}, "max_explained"),
    ],
)
def test_the_api_refuses_what_it_cannot_give(model_folder, extras, words):
    client = TestClient(create_app(DirectBackend(model_folder), Access(), Limits()), "http://127.0.0.1")
    response = client.post("/v1/predict", json={"cases": [{"fact": SAMPLE_FACT}]} | extras)
    assert response.status_code == 422 and words in response.text


def test_an_index_serves_only_its_own_model(model_folder, gru_folder, index):
    with pytest.raises(NeurJudgeError, match="was made with model"):
        Judge.load(gru_folder, index=index)
    with pytest.raises(NeurJudgeError, match="index=FOLDER"):
        Judge.load(model_folder).predict(SAMPLE_FACT, precedents=1)
    ((_, other),) = Judge.load(gru_folder).judge([Case("1", SAMPLE_FACT)], Extras(precedents=1))
    (attached,) = Judge.load(model_folder, index=index).precedents.attach([other], 1)
    assert not attached.precedents and "another model" in attached.notes[-1]


def test_an_index_overwrites_nothing_and_stays_out_of_the_model(cli, model_folder, prepared, index, tmp_path):
    for out, words in ((model_folder / "index", "stays out"), (index, "not empty")):
        result = cli("index", model_folder, prepared.folder, "--out", out)
        assert result.returncode == 2 and words in result.stderr
    made = cli("index", model_folder, prepared.folder, "--out", tmp_path / "new")
    assert f"{prepared.manifest.count('train')} cases are indexed" in made.stdout
    (tmp_path / "new/vectors.faiss").write_bytes(b"cut")
    assert (
        "damaged" in cli("predict", model_folder, "--text", SAMPLE_FACT, "--index", tmp_path / "new").stderr
    )


def test_a_large_index_is_approximate_and_still_finds_a_case(tmp_path, monkeypatch):
    monkeypatch.setattr(precedents, "_EXACT_UP_TO", 100)
    vectors = np.random.default_rng(0).normal(size=(2500, 32)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    cases = (Case(str(n), "事实", Verdict(("盗窃",), (264, 264), 0, life=True)) for n in range(len(vectors)))
    precedents.write_index(
        zip(cases, vectors, strict=True), "model", folder := Location.parse(tmp_path / "index")
    )
    found = precedents.Precedents(precedents.IndexFolder(folder, "model", 2500)).search(vectors[::100], 1)
    assert [case.id for (case,) in found] == [str(n) for n in range(0, 2500, 100)]
    assert (found[0][0].articles, found[0][0].months, found[0][0].life) == ([264], None, True)
