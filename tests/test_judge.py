import json
import shutil
import subprocess
import sys

import pandas as pd
import pytest

from neurjudge import Judge, NeurJudgeError
from neurjudge.corpus.fictional import fictional_cases
from neurjudge.inference.folder import save_model
from neurjudge.storage import Location
from neurjudge.training.finishing import complete
from neurjudge.training.validation import score_validation_sample
from tests.support import GRU, tiny_settings, train_here

NEW = fictional_cases(12, seed=9)
FACTS = [case["fact"] for case in NEW]


def test_a_trained_model_judges_new_facts(judge):
    judgments = judge.predict(FACTS)
    assert [j.charges[0].name for j in judgments] == [case["meta"]["accusation"][0] for case in NEW]
    assert [j.articles[0].number for j in judgments] == [case["meta"]["relevant_articles"][0] for case in NEW]


def test_the_shape_of_a_judgment(judge):
    judgment = json.loads(json.dumps(judge.predict(FACTS[0])[0].to_dict()))
    assert list(judgment) == [
        "id",
        "charges",
        "articles",
        "term",
        "alternatives",
        "abstain",
        "notes",
        "evidence",
        "precedents",
        "model",
    ]
    assert list(judgment["term"]) == ["class", "label", "probability", "months", "interval", "life", "death"]
    assert list(judgment["articles"][0]) == ["number", "probability", "summary"]
    ranked = [guess["probability"] for guess in judgment["charges"] + judgment["alternatives"]["charges"]]
    assert len(ranked) == 4 and ranked == sorted(ranked, reverse=True)
    assert (judgment["id"], judgment["model"]) == ("1", judge.model.id)


@pytest.mark.parametrize(
    "overrides", [(), GRU, (*GRU, "model.variant=topjudge"), ("model.variant=gcn", "model.tau=0.1,0.2")]
)
def test_a_saved_model_predicts_the_same_after_loading(prepared, tmp_path, overrides):
    _, model = train_here(prepared, tmp_path / "run", tiny_settings("train.max_steps=3", *overrides))
    complete(model, prepared, score_validation_sample(model, prepared, "cpu"))
    save_model(model, Location.parse(tmp_path / "saved"))
    moved = shutil.move(tmp_path / "saved", tmp_path / "别处 moved")
    assert Judge.load(moved).predict(FACTS) == Judge(model).predict(FACTS)
    assert Judge.load(moved).model.settings == model.settings


def test_batch_mates_do_not_change_a_judgment(judge):
    for together, fact in zip(judge.predict([*FACTS, "长" * 900]), FACTS, strict=False):
        (alone,) = judge.predict([fact])
        assert alone.charges[0].name == together.charges[0].name
        assert alone.term.probability == pytest.approx(together.term.probability, abs=2e-4)


def test_a_series_keeps_its_index_and_a_bad_case_fails_alone(judge):
    judgments = judge.predict(pd.Series([FACTS[0], None, " \n", FACTS[1]], index=["a", "b", "c", 7]))
    assert [judgment.id for judgment in judgments] == ["a", "b", "c", "7"]
    assert judgments[1].to_dict() == {"id": "b", "error": "fact is not text"}
    assert judgments[2].to_dict() == {"id": "c", "error": "fact is empty"}
    assert judgments[3].charges[0].name == "抢劫"
    assert judge.predict([]) == []
    with pytest.raises(TypeError, match="Series"):
        judge.predict(pd.DataFrame({"fact": FACTS}))


def test_a_shortened_fact_gets_a_note(judge):
    short, long = judge.predict([FACTS[0], FACTS[0] * 19])
    assert short.notes == () and "first 160" in long.notes[0]


def test_the_folder_is_whole_and_names_no_code(model_folder):
    assert {path.name for path in model_folder.iterdir()} == {
        "README.md",
        "fitted.safetensors",
        "neurjudge.json",
        "phrases.json",
        "tokenizer.json",
        "weights.safetensors",
    }
    description = json.loads((model_folder / "neurjudge.json").read_bytes())
    assert description["settings"]["data"]["segmenter"] == "rjieba"
    assert not {"auto_map", "architectures"} & description["encoder"].keys()


def test_judging_imports_no_ray(model_folder):
    code = "import sys, neurjudge; neurjudge.Judge.load(sys.argv[1]).predict(['事实']); "
    code += "print('ray' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code, model_folder], text=True) == "False\n"


@pytest.mark.parametrize(
    "name", ["weights.safetensors", "fitted.safetensors", "neurjudge.json", "tokenizer.json"]
)
def test_a_damaged_model_is_refused(model_folder, tmp_path, name):
    copy = shutil.copytree(model_folder, tmp_path / "model")
    (copy / name).write_bytes((copy / name).read_bytes()[:-100])
    with pytest.raises(NeurJudgeError, match="damaged"):
        Judge.load(copy)


def test_a_newer_or_missing_model_is_refused(model_folder, tmp_path):
    with pytest.raises(NeurJudgeError, match="no model"):
        Judge.load(tmp_path)
    (tmp_path / "neurjudge.json").write_text('{"format": 99}')
    with pytest.raises(NeurJudgeError, match="format version 99"):
        Judge.load(tmp_path)
