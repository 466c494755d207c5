import io
import json
import subprocess
import sys

import pytest

from neurjudge import Judge
from neurjudge.corpus.fictional import SAMPLE_FACT, fictional_cases
from tests.support import write_cases


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def test_every_way_to_predict_gives_the_judges_answer(cli, model_folder, tmp_path, monkeypatch):
    expected = [Judge.load(model_folder).predict([SAMPLE_FACT])[0].to_dict()]
    file = write_cases(tmp_path / "in.jsonl", [{"fact": SAMPLE_FACT}])
    assert lines(cli("predict", model_folder, "--text", SAMPLE_FACT).stdout) == expected
    assert lines(cli("predict", model_folder, file, "--json", terminal=True).stdout) == expected
    assert cli("predict", model_folder, file, "--out", tmp_path / "out.jsonl").stdout == ""
    assert lines((tmp_path / "out.jsonl").read_text("utf-8")) == expected
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(file.read_bytes())))
    assert lines(cli("predict", model_folder, "-").stdout) == expected


def test_a_bad_line_keeps_its_place(cli, model_folder, tmp_path):
    file = write_cases(
        tmp_path / "in.jsonl", [{"id": "甲-1", "fact": SAMPLE_FACT}, "oops", {"id": 9}, {"fact": SAMPLE_FACT}]
    )
    result = cli("predict", model_folder, file)
    assert [(j["id"], "error" in j) for j in lines(result.stdout)] == [
        ("甲-1", False),
        ("2", True),
        ("9", True),
        ("4", False),
    ]
    assert result.returncode == 0 and "2 of 4 cases could not be judged (line 2" in result.stderr


def test_a_terminal_gets_a_table_and_ids_stay_text(cli, model_folder, tmp_path):
    file = write_cases(tmp_path / "in.jsonl", [{"id": "[red]\x1b[2J", "fact": SAMPLE_FACT}])
    out = cli("predict", model_folder, file, terminal=True).stdout
    assert "Case [red] [2J" in out and "盗窃" in out and "第264条" in out


def test_evaluate_prints_json_or_a_table(cli, model_folder, tmp_path):
    file = write_cases(tmp_path / "test.jsonl", fictional_cases(12, 9))
    summary = json.loads(cli("evaluate", model_folder, file, "--json").stdout)
    assert list(summary) == ["cases", "charge", "article", "term", "reliability", "contest"]
    assert summary["charge"] == {"accuracy": 100, "precision": 100, "recall": 100, "f1": 100}
    assert "Accuracy" in cli("evaluate", model_folder, file, terminal=True).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("predict {model} absent.jsonl", "no file"),
        ("predict absent --text 事实", "no model"),
        ("predict {model} {file} --out {file}", "input itself"),
        ("predict {model} {file} --out out.docx", ".xlsx"),
        ("predict {model} --text 事实 --assume-charge 盗切", "nearest is 盗窃"),
        ("predict {model} --text 事实 --workers 2", "Give one"),
        ("export {model} --out int8", "--int8"),
        ("export {model} --out . --int8", "not empty"),
        ("export {model} --out int8 --int8", "Give --data"),
        ("serve absent", "no model"),
        ("serve {model} --host 0.0.0.0", "NEURJUDGE_API_KEY"),
        ("serve {model} --set max_case=1", "max_cases"),
        ("serve {model} --set threads=0", "threads cannot be"),
        ("predict {model} {file} --text 事实", "not both"),
        ("evaluate {model} {file}", "no charge, article or term"),
        ("evaluate {model} {file} --report {file}", ".html"),
        ("train --data absent --out run", "nothing at"),
        ("train --data {file} --out run --set train.epoch=1", "train.epochs"),
        ("train --data {file} --out run --statute {file}", "article"),
        ("reproduce --data {file} --variants best", "NAME:SEEDS"),
        ("demo --out .", "other than a demo"),
    ],
)
def test_a_mistake_gets_one_line_and_status_2(cli, model_folder, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    file = write_cases(tmp_path / "in.jsonl", [{"fact": SAMPLE_FACT}])
    result = cli(*(part.format(model=model_folder, file=file) for part in arguments.split()))
    assert result.returncode == 2 and message in result.stderr and len(result.stderr.splitlines()) == 1
    assert list(tmp_path.iterdir()) == [file]


def test_help_imports_nothing_heavy():
    code = "import sys, neurjudge.cli.app; print({'torch', 'ray', 'pyarrow', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
