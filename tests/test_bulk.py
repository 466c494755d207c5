import json

import openpyxl
import pandas as pd
import pyarrow.parquet as pq
import pytest

from neurjudge import Judge, spreadsheets
from neurjudge.corpus.fictional import fictional_cases
from neurjudge.runtime import predicting
from tests.support import roughly, write_cases

IDS = ["（2017）甲01", "=1+1", "+86", "@SUM(A1)", "{=A1}", "<r>&</r>", "00123", "http://localhost/"]


@pytest.fixture
def file(tmp_path):
    cases = [{"id": name, "fact": c["fact"]} for name, c in zip(IDS, fictional_cases(8, 9), strict=True)]
    return write_cases(tmp_path / "in.jsonl", [*cases, "oops"])


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def without_nulls(value):
    if isinstance(value, dict):
        return {key: without_nulls(inner) for key, inner in value.items() if inner is not None}
    return list(map(without_nulls, value)) if isinstance(value, list) else value


def test_parquet_holds_all_that_json_does(cli, model_folder, file, tmp_path):
    command = ["predict", model_folder, file, "--assume-charge", "抢劫"]
    cli(*command, "--out", tmp_path / "out.parquet")
    assert without_nulls(pq.read_table(tmp_path / "out.parquet").to_pylist()) == lines(cli(*command).stdout)


def test_xlsx_keeps_text_as_text_and_continues_on_another_sheet(
    cli, model_folder, file, tmp_path, monkeypatch
):
    monkeypatch.setattr(spreadsheets, "_SHEET_ROWS", 5)
    cli("predict", model_folder, file, "--out", tmp_path / "out.XLSX")
    with (tmp_path / "out.XLSX").open("rb") as written:
        book = openpyxl.load_workbook(written)
    rows = [row for sheet in book for row in sheet.iter_rows(min_row=2)]
    assert len(book.sheetnames) == 2 and [row[0].value for row in rows] == [*IDS, "9"]
    assert all(cell.data_type != "f" and not cell.hyperlink for row in rows for cell in row)
    first = lines(cli("predict", model_folder, file).stdout)[0]
    assert [cell.value for cell in rows[0][1:3]] == list(first["charges"][0].values())
    assert "not a line of JSON" in rows[-1][-1].value


def test_csv_opens_in_excel_with_no_formula(cli, model_folder, file, tmp_path):
    cli("predict", model_folder, file, "--out", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbfid,charge,")
    table = pd.read_csv(tmp_path / "out.csv", dtype=str)
    assert (
        list(table["id"][:4]) == ["（2017）甲01", "'=1+1", "'+86", "'@SUM(A1)"]
        and table["charge"][0] == "盗窃"
    )


def test_a_file_with_no_case_leaves_an_earlier_output_alone(cli, model_folder, tmp_path):
    file, out = write_cases(tmp_path / "in.jsonl", ["oops"]), tmp_path / "out.xlsx"
    out.write_text("earlier")
    assert cli("predict", model_folder, file, "--out", out).returncode == 2
    assert out.read_text() == "earlier" and len(list(tmp_path.iterdir())) == 2


@pytest.mark.ray
def test_a_large_file_goes_through_workers_and_keeps_ids_and_order(cli, model_folder, tmp_path, monkeypatch):
    records = [{"fact": case["fact"]} for case in fictional_cases(400, 9)]
    records[70], records[71], records[300]["id"] = "oops", "", "甲"
    file = write_cases(tmp_path / "in.jsonl", records)
    here = cli("predict", model_folder, file)
    monkeypatch.setattr(predicting, "LARGE_FILE_BYTES", 1000)
    there = cli("predict", model_folder, file)
    assert "Starting" in there.stderr and "Starting" not in here.stderr
    assert "1 of 399 cases could not be judged (line 71" in there.stderr
    assert lines(there.stdout) == roughly(lines(here.stdout))


@pytest.mark.ray
@pytest.mark.parametrize("options", [[], ["--network-alone"]])
def test_workers_score_as_one_process_does(cli, model_folder, tmp_path, options):
    file = write_cases(tmp_path / "in.jsonl", [*fictional_cases(200, 9), "oops"])
    here = cli("evaluate", model_folder, file, "--checks", 5, *options)
    there = cli("evaluate", model_folder, file, "--checks", 5, *options, "--workers", 2)
    assert "Starting" in there.stderr and "Left out 1 bad records (line 201" in there.stderr
    assert json.loads(there.stdout) == roughly(json.loads(here.stdout))


@pytest.mark.ray
def test_workers_index_a_large_prepared_folder(cli, model_folder, prepared, tmp_path, monkeypatch):
    here = cli("index", model_folder, prepared.folder, "--out", tmp_path / "here")
    monkeypatch.setattr(predicting, "LARGE_FILE_BYTES", 1000)
    there = cli("index", model_folder, prepared.folder, "--out", tmp_path / "there")
    assert "Starting" in there.stderr and "Starting" not in here.stderr
    assert f"{prepared.manifest.count('train')} cases are indexed" in there.stdout
    assert (tmp_path / "here/cases.arrow").read_bytes() == (tmp_path / "there/cases.arrow").read_bytes()
    last = list(prepared.cases("train"))[-1]
    (judgment,) = Judge.load(model_folder, index=tmp_path / "there").predict(last.fact, precedents=1)
    assert (judgment.precedents[0].fact, judgment.precedents[0].similarity) == (last.fact, 1)
