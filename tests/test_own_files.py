import csv
import gzip
import io
import json
import sys
import zipfile

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neurjudge.cases import Verdict
from neurjudge.corpus.cleaning import clean_fact
from neurjudge.corpus.fictional import fictional_cases
from neurjudge.corpus.files import json_files, text
from neurjudge.errors import NeurJudgeError
from tests.support import contents, flat, prepare_here, record, write_cases

HEADER = ["案情", "罪名", "法条", "刑期"]
ROWS = [
    ['被告人甲说"走",随后\n窃取手机；价值3,000元。', "盗窃罪", "第二百六十四条", "一年六个月"],
    ["被告人乙贩卖冰毒𠮷一包。", "贩卖毒品", 347, "无期徒刑"],
    ["被告人丙醉酒驾驶。", "危险驾驶", None, 2],
]
EXPECTED = [
    ("1", clean_fact(ROWS[0][0]), Verdict(("盗窃",), (264,), 18)),
    ("2", clean_fact(ROWS[1][0]), Verdict(("走私、贩卖、运输、制造毒品",), (347,), 0, life=True)),
    ("3", clean_fact(ROWS[2][0]), Verdict(("危险驾驶",), (), 2)),
]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
ENCODINGS = ["utf-8", "utf-8-sig", "gb18030", "utf-16"]
seeded = settings(derandomize=True, deadline=None, max_examples=120)


def delimited(rows, **options):
    csv.writer(written := io.StringIO(), **options).writerows(rows)
    return written.getvalue()


def save_workbook(path, **sheets):
    book = openpyxl.Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def save_docx(path, *paragraphs):
    body = "".join(
        f"<w:p><w:r><w:t>{p}</w:t></w:r><w:del><w:delText>删</w:delText></w:del></w:p>" for p in paragraphs
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("word/document.xml", f'<w:document xmlns:w="w"><w:body>{body}</w:body></w:document>')


@seeded
@given(
    st.sampled_from(ENCODINGS),
    st.sampled_from(",\t;|"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([[], [["2016年刑事案件"], []], [["", "", "", ""]]]),
    st.sampled_from([HEADER, [" Fact", "CHARGE ", "Law", "Term (months)"]]),
    st.sampled_from([".csv", ".tsv", ".txt", ".csv.gz"]),
    st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
)
def test_a_table_however_saved(tmp_path_factory, encoding, separator, ending, title, header, suffix, quoting):
    rows = [*title, header, ROWS[0], [], *ROWS[1:], [""] * 4]
    content = delimited(rows, delimiter=separator, lineterminator=ending, quoting=quoting).encode(encoding)
    (path := tmp_path_factory.mktemp("t") / f"cases{suffix}").write_bytes(
        gzip.compress(content) if suffix.endswith(".gz") else content
    )
    assert contents(path) == EXPECTED


@seeded
@given(
    st.sampled_from(ENCODINGS),
    st.sampled_from(["lines", "array", "wrapped", "indented"]),
    st.sampled_from([None, 2]),
    st.booleans(),
    st.sampled_from(["\n", "\r\n"]),
    st.booleans(),
)
def test_json_however_saved(tmp_path_factory, encoding, shape, indent, escaped, ending, packed):
    values = {"array": [RECORDS], "wrapped": [{"RECORDS": RECORDS}]}.get(shape, RECORDS)
    indent = {"lines": None, "indented": 1}.get(shape, indent)
    written = "\n\n".join(json.dumps(value, ensure_ascii=escaped, indent=indent) for value in values)
    content = written.replace("\n", ending).encode(encoding)
    (path := tmp_path_factory.mktemp("j") / "cases.json").write_bytes(
        gzip.compress(content) if packed else content
    )
    assert contents(path) == EXPECTED


@seeded
@given(
    st.binary(max_size=60) | st.text('{}[]":,\n\r\tfact案情1', max_size=40).map(str.encode),
    st.sampled_from(["a.jsonl", "a.csv", "a.txt", "a.xlsx"]),
    st.sampled_from([b"", b"fact,charge\n", b"\xff\xfe", b"\x1f\x8b", b"PK\x03\x04", b"PAR1"]),
)
def test_any_bytes_give_cases_or_a_message_that_names_the_file(tmp_path_factory, content, name, start):
    (path := tmp_path_factory.mktemp("b") / name).write_bytes(start + content)
    try:
        assert all(len(item) in (2, 3) for item in contents(path))
    except NeurJudgeError as error:
        assert name in str(error)


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("shift", range(3))
def test_the_encoding_of_a_file_longer_than_its_head(tmp_path, encoding, shift):
    cases = list(fictional_cases(900))
    lines = "".join(json.dumps(case, ensure_ascii=False) + "\n" for case in cases)
    (path := tmp_path / "cases.jsonl").write_bytes((" " * shift + lines).encode(encoding))
    assert path.stat().st_size > text.HEAD_BYTES
    assert contents(path) == contents(write_cases(tmp_path / "clean.jsonl", cases))


def test_a_workbook_with_a_title_notes_and_two_sheets(tmp_path):
    sheets = {
        "说明": [["见后"]],
        "一月": [["案件表"], [], [None, *HEADER], [None, *ROWS[0]]],
        "二月": [HEADER, *ROWS[1:]],
    }
    assert contents(save_workbook(tmp_path / "cases.xlsx", **sheets)) == EXPECTED
    sheets["二月"].append(["事实", "盗窃", 264, "六至八个月"])
    place, reason = contents(save_workbook(tmp_path / "cases.xlsx", **sheets))[-1]
    assert place == "sheet 二月, row 4" and "is a range" in reason


def test_a_sheet_that_may_hold_cases_is_not_skipped_in_silence(tmp_path):
    path = save_workbook(tmp_path / "cases.xlsx", 一月=[HEADER, *ROWS], 二月=[["经过"], ROWS[0][:1]])
    assert ("sheet 二月", "it was not read, because no header names the facts") in contents(path)


def test_years_and_months_in_two_columns_add_up(tmp_path):
    (path := tmp_path / "a.csv").write_text("案情,刑期（年）,刑期（月）\n甲,1,6\n乙,,3\n", "utf-8")
    assert [verdict.months for *_, verdict in contents(path)] == [18, 3]
    path.write_text("案情,刑期（年/月）\n甲,18\n", "utf-8")
    assert "two units" in contents(path)[0][1]


def test_one_case_or_many(tmp_path):
    texts = {
        "某某盗窃案判决书\n基本案情\n甲窃取财物。\n后被抓获。\n": 1,
        "基本案情\n甲窃取财物。\n本院认为，甲有罪。\n": 1,
        "案情\n甲窃取财物。\n乙骗取财物。\n": 2,
        json.dumps({"description": "数据集", "cases": RECORDS}): 3,
    }
    for written, count in texts.items():
        (tmp_path / "a.txt").write_text(written, "utf-8")
        assert len(contents(tmp_path / "a.txt", labelled=False)) == count
    (tmp_path / "a.json").write_text(json.dumps({"fact": ["甲", "乙"], "charge": ["盗窃", "诈骗"]}))
    assert "by columns" in contents(tmp_path / "a.json")[0][1]


def test_cail_through_pandas(tmp_path):
    cases = [record("甲", ["盗窃", "诈骗"], [264, 266]), record("乙", life_imprisonment=True, months=0)]
    expected = contents(write_cases(tmp_path / "cases.jsonl", cases))
    for frame in (pd.DataFrame(cases), pd.json_normalize(cases), pd.DataFrame(map(flat, cases))):
        frame.to_csv(tmp_path / "cases.csv")
        frame.to_excel(tmp_path / "cases.xlsx")
        assert contents(tmp_path / "cases.csv") == contents(tmp_path / "cases.xlsx") == expected


def test_columns_maps_the_rest_and_a_header_may_name_its_unit(tmp_path):
    (path := tmp_path / "cases.csv").write_text(
        "案号,经过,定性,罪名,刑期（年）\n甲1,骗钱,诈骗,盗窃,1.5\n", "utf-8"
    )
    assert contents(path, columns="fact=经过，charge=定性") == [("甲1", "骗钱", Verdict(("诈骗",), (), 18))]
    for columns, message in {
        "": "--columns fact=NAME",
        "fact=经过,term=刑": "no column 刑",
        "fakt=x": "roles",
    }.items():
        with pytest.raises(NeurJudgeError, match=message):
            contents(path, columns=columns)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", " \n", "is empty"),
        ("a.json", "version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        ("a.json", '[\n{"fact": "甲"},\n{"fact": ', "not whole JSON.*line 3"),
        ("a.csv", '案情,罪名\n甲,盗窃\n"乙,盗窃\n丙,盗窃\n', "line 3 .* unclosed quote"),
        ("a.csv", "fact,term\n" + "".join(f"甲,{n}\n" for n in range(11)), "may be term classes"),
        ("a.csv", "案情,刑期,\n,年,月\n甲,1,6\n", "second header"),
        ("a.xlsx", "%PDF-1.7", "a PDF"),
    ],
)
def test_what_is_not_case_data(tmp_path, name, content, message):
    (tmp_path / name).write_text(content, "utf-8")
    with pytest.raises(NeurJudgeError, match=message) as error:
        contents(tmp_path / name)
    assert name in str(error.value)


def test_a_row_that_cannot_be_trusted_fails_alone(tmp_path):
    (path := tmp_path / "a.csv").write_text("案情,罪名\n甲,盗窃\n乙,丙,盗窃\n丁,盗窃\n", "utf-8")
    first, (place, reason), third = contents(path)
    assert (first[0], place, third[0]) == ("1", "row 3", "3") and "more cells" in reason


def test_sizes_past_a_limit_are_refused(tmp_path, monkeypatch):
    (tmp_path / "long.jsonl.gz").write_bytes(gzip.compress(b'{"fact": "a"}\n' + b"a" * 2**25))
    with pytest.raises(NeurJudgeError, match="limit of 16 MB"):
        contents(tmp_path / "long.jsonl.gz")
    monkeypatch.setattr(json_files, "LARGEST_DOCUMENT", 2**20)
    (tmp_path / "big.json.gz").write_bytes(gzip.compress(b"[" + b" " * 2**21))
    with pytest.raises(NeurJudgeError, match=r"limit of 1 MB\. Save it as JSON Lines"):
        contents(tmp_path / "big.json.gz")


def test_a_folder_of_documents(tmp_path):
    (tmp_path / "2.txt").write_bytes("被告人乙盗窃财物。\r\n后被抓获。".encode("gb18030"))
    save_docx(tmp_path / "10.docx", "被告人甲", "诈骗财物。")
    for name in ("~$10.docx", "Thumbs.db", "11.docx", "12.pdf"):
        (tmp_path / name).write_bytes(b"x")
    read = contents(tmp_path, labelled=False)
    assert read[:2] == [
        ("2.txt", "被告人乙盗窃财物。后被抓获。", None),
        ("10.docx", "被告人甲诈骗财物。", None),
    ]
    assert [place for place, _ in read[2:]] == ["11.docx", "12.pdf"]


def test_every_form_prepares_to_the_same_data(tmp_path, cases_file, prepared):
    frame = pd.DataFrame(flat(json.loads(line)) for line in cases_file.read_bytes().splitlines())
    frame.to_excel(tmp_path / "cases.xlsx")
    frame.to_csv(tmp_path / "cases.csv.gz", encoding="gb18030")
    frame.to_json(tmp_path / "cases.json", orient="records")
    for name in ("cases.xlsx", "cases.csv.gz", "cases.json"):
        again = prepare_here(tmp_path / name, tmp_path / f"{name}-out", chunk_bytes=9000)
        assert again.manifest.fingerprint == prepared.manifest.fingerprint


def test_predict_and_evaluate_read_a_table_and_a_pipe(tmp_path, cases_file, model_folder, cli, monkeypatch):
    frame = pd.DataFrame(flat(json.loads(line)) for line in cases_file.read_bytes().splitlines())
    frame.rename(columns={"fact": "经过"}).to_excel(table := tmp_path / "cases.xlsx")
    for command in ("evaluate", "predict"):
        expected = cli(command, model_folder, cases_file).stdout
        assert cli(command, model_folder, table, "--columns", "fact=经过").stdout == expected != ""
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(frame.to_csv().encode("utf-16"))))
    assert cli("predict", model_folder, "-").stdout == expected


def test_the_forms_in_which_people_store_real_cases(real_data):
    refused = {"git_lfs_pointer.json", "contest_submission.jsonl"}
    for path in (path for path in (real_data / "forms").iterdir() if path.name not in refused):
        verdicts = [verdict for _, _, verdict in contents(path)]
        assert len(verdicts) == 12 and all(verdict.charges for verdict in verdicts)
        assert all(bool(v.articles) == (v.months is not None) == ("only" not in path.name) for v in verdicts)
    ladan = real_data / "forms/ladan_keys.jsonl"
    assert [v.months for *_, v in contents(ladan)] == [
        json.loads(x)["time"] for x in ladan.read_bytes().splitlines()
    ]
    assert all(
        "contest submission" in reason for _, reason in contents(real_data / "forms/contest_submission.jsonl")
    )
    with pytest.raises(NeurJudgeError, match="Git LFS"):
        contents(real_data / "forms/git_lfs_pointer.json")
