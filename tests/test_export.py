import json
import os
import shutil
import subprocess
import sys

import pytest
import torch

from neurjudge import Judge, NeurJudgeError
from neurjudge.corpus.fictional import fictional_cases
from neurjudge.evaluation.exporting import export_int8
from neurjudge.inference import quantizing
from neurjudge.model.texts import Texts
from tests.processes import ROOT
from tests.support import random_texts, roughly, write_cases

CASES = fictional_cases(12, seed=9)
FACTS = [case["fact"] for case in CASES]


@pytest.fixture(scope="module", params=["model_folder", "gru_folder"])
def pair(request, tmp_path_factory):
    """A run's own validation cases check the export."""
    run = tmp_path_factory.mktemp("export")
    original = shutil.copytree(request.getfixturevalue(request.param), run / "model")
    prepared = request.getfixturevalue("prepared")
    shutil.copytree(prepared.folder.path, run / "data")
    assert export_int8(str(run), str(run / "int8")).check["cases"] == prepared.manifest.count("valid")
    return original, run / "int8"


def test_the_export_encodes_any_length_like_the_original(pair):
    original, int8 = (Judge.load(folder).model.network.encoder for folder in pair)
    texts = Texts.pad(random_texts([3, 40, 160]))
    with torch.inference_mode():
        expected, found = texts.pack(original(texts)), texts.pack(int8(texts))
    assert 0 < (found - expected).norm() / expected.norm() < 0.05


def test_the_export_judges_like_the_original_and_says_what_it_is(pair):
    original, int8 = map(Judge.load, pair)
    assert [j.charges[0].name for j in int8.predict(FACTS)] == [
        j.charges[0].name for j in original.predict(FACTS)
    ]
    assert int8.model.id != original.model.id
    assert f"int8 export of model {original.model.id}" in (pair[1] / "README.md").read_text("utf-8")
    assert str(ROOT).encode() not in (pair[1] / "encoder.onnx").read_bytes()


def test_batch_mates_do_not_change_an_exports_judgment(pair):
    int8 = Judge.load(pair[1])
    together = int8.predict([*FACTS, "长" * 900])
    for fact, judgment in zip(FACTS, together, strict=False):
        assert judgment.to_dict() | {"id": "1"} == roughly(int8.predict(fact)[0].to_dict())


def test_an_export_needs_no_transformers_and_stores_no_device_id(pair, tmp_path):
    code = "import sys, os, neurjudge; neurjudge.Judge.load(sys.argv[1]).predict(['事实']); "
    code += "print('transformers' in sys.modules, os.environ['ORT_DISABLE_TELEMETRY'])"
    env = {name: value for name, value in os.environ.items() if not name.startswith(("ORT_", "XDG_"))}
    printed = subprocess.check_output(
        [sys.executable, "-c", code, pair[1]], env=env | {"HOME": str(tmp_path)}
    )
    assert printed.split() == [b"False", b"1"] and not list(tmp_path.iterdir())


def test_a_damaged_or_twice_exported_model_is_refused(pair, tmp_path):
    with pytest.raises(NeurJudgeError, match="already int8"):
        export_int8(str(pair[1]), str(tmp_path / "again"))
    graph = shutil.copytree(pair[1], tmp_path / "cut") / "encoder.onnx"
    graph.write_bytes(graph.read_bytes()[:-2000])
    with pytest.raises(NeurJudgeError, match="damaged"):
        Judge.load(graph.parent)


def test_an_export_that_loses_accuracy_is_not_written(cli, gru_folder, tmp_path, monkeypatch):
    file = write_cases(tmp_path / "valid.jsonl", CASES)
    command = ["export", gru_folder, "--int8", "--data", file, "--out"]
    assert "Accuracy on 12 cases" in cli(*command, tmp_path / "good").stdout
    assert json.loads(cli("evaluate", tmp_path / "good", file).stdout)["cases"] == 12

    def ruined(model, quantized=quantizing.quantized):
        smaller = quantized(model).network_alone()
        smaller.network.charge.classifier.weight.data.neg_()
        return smaller

    monkeypatch.setattr(quantizing, "quantized", ruined)
    result = cli(*command, tmp_path / "bad")
    assert result.returncode == 2 and "lowers charge accuracy" in result.stderr
    assert not (tmp_path / "bad").exists()
