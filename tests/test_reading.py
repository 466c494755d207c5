import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import BertTokenizer

from neurjudge.cases import Case, Place, Reject, Verdict
from neurjudge.config.settings import EncoderSettings
from neurjudge.corpus.cleaning import clean_fact
from neurjudge.corpus.reading import plan_chunks, read_cases
from neurjudge.corpus.records import parse_record
from neurjudge.corpus.segmenting import segment
from neurjudge.corpus.tokenizing import PieceTokenizer
from neurjudge.errors import NeurJudgeError
from neurjudge.law.terms import TERM_LABELS, term_class
from neurjudge.storage import Location
from tests.support import TOKENIZER, contents, flat, record, write_cases


def read(path):
    return list(read_cases(Location.parse(path), labelled=True))


@pytest.mark.parametrize(
    ("months", "expected"),
    {0: 10, 1: 9, 6: 9, 7: 8, 9: 8, 10: 7, 12: 7, 13: 6, 24: 6,
     25: 5, 36: 5, 37: 4, 60: 4, 61: 3, 84: 3, 85: 2, 120: 2, 121: 1, 300: 1}.items(),
)  # fmt: skip
def test_term_classes(months, expected):
    assert term_class(months) == expected
    assert term_class(months, life=True) == term_class(months, death=True) == 0
    assert TERM_LABELS[7] == "10-12个月"


def test_labels_are_normalised():
    case = parse_record(
        record("事实", ["[走私、贩卖、运输、制造]毒品"], ["347", 347.0], 18.0), Place(3), 3, True
    )
    assert case == Case("3", "事实", Verdict(("走私、贩卖、运输、制造毒品",), (347, 347), 18), Place(3))


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        ([1], "not a JSON object"),
        ({"meta": {}}, "fact is missing"),
        (record(5), "fact is not text"),
        (record("事" * 1_000_001), "the limit is 1,000,000"),
        ({"fact": "事实", "案情": "事实"}, "both fact and 案情"),
        ({"fact": "事实"}, "no charge, article or term"),
        (record("事实", [190]), "another tool's ids"),
        (record("事实", articles=[58]), "another tool's ids"),
        (record("事实", articles=["abc"]), "'abc' is not an article"),
        (record("事实", months=-1), "'-1' is not a term"),
        (record("事实", months=6.5), "'6.5' is not a term"),
        (record("事实", months=True), "'True' is not a term"),
        (record("事实", months=[6, 8]), "several terms"),
        (record("事实", death_penalty="maybe"), "not true or false"),
    ],
)
def test_a_bad_record_says_why(bad, reason):
    reject = parse_record(bad, Place(7), 7, True)
    assert isinstance(reject, Reject) and str(reject.place) == "line 7" and reason in reject.reason


@pytest.mark.parametrize("chunk_bytes", [1, 7, 200, 213, 10**6])
def test_chunks_hold_every_line_once(tmp_path, chunk_bytes):
    facts = [f"事实{'很长' * n}\u2028仍是\x85同一行" for n in range(12)]
    path = write_cases(tmp_path / "cases.jsonl", [record(fact) for fact in facts])
    path.write_bytes(path.read_bytes().rstrip())
    chunks = plan_chunks(Location.parse(path), chunk_bytes)
    assert [case.fact for chunk in chunks for case in chunk.read(True)] == facts


def test_a_windows_file_reads_like_a_clean_one(tmp_path):
    clean = write_cases(tmp_path / "clean.jsonl", [record("甲"), record("乙")])
    (tmp_path / "windows.jsonl").write_bytes(
        b"\xef\xbb\xbf" + clean.read_bytes().replace(b"\n", b"\r\n") + b"\r\n"
    )
    assert read(tmp_path / "windows.jsonl") == read(clean)


def test_parquet_reads_like_json_lines(tmp_path):
    records = [record(f"事实{n}", months=n) for n in range(10)]
    for name, rows in (("nested", records), ("flat", list(map(flat, records)))):
        pq.write_table(pa.Table.from_pylist(rows), tmp_path / f"{name}.parquet", row_group_size=3)
        assert contents(tmp_path / f"{name}.parquet") == contents(
            write_cases(tmp_path / "cases.jsonl", records)
        )
    assert len(plan_chunks(Location.parse(tmp_path / "flat.parquet"), 1)) == 4
    (tmp_path / "cut.parquet").write_bytes((tmp_path / "flat.parquet").read_bytes()[:-20])
    with pytest.raises(NeurJudgeError, match="not a whole file"):
        read(tmp_path / "cut.parquet")


def test_cleaning():
    assert (
        clean_fact("被告人 张某 １ 于２０１６年\r\n“ 醉驾 ”\u200b，iPhone  6\ud800")
        == '被告人张某1于2016年"醉驾",iPhone6'
    )


@settings(derandomize=True)
@given(st.text(st.sampled_from("人 a1１，“\r\n\u3000\u200b.×")))
def test_cleaning_twice_changes_nothing(text):
    assert clean_fact(clean_fact(text)) == clean_fact(text)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(
        st.text(st.sampled_from("被告人鿿𠮷 aB12.,。×É\u0301[]") | st.characters(codec="utf-8")), max_size=5
    )
)
def test_many_texts_get_the_tokens_of_each_alone(texts):
    texts = [*texts, "[SEP]"]
    assert TOKENIZER.split(texts * 256).to_pylist() == TOKENIZER.split(texts).to_pylist() * 256
    assert TOKENIZER._lookup is not None


def test_special_tokens_in_a_fact_are_only_text():
    (ids,) = TOKENIZER.encode(["甲[SEP]乙"], 50).take()
    assert list(ids).count(TOKENIZER.closing[0]) == 1


def test_a_long_text_is_cut_but_keeps_its_marks():
    (whole,), (cut,) = (TOKENIZER.encode(["被告人盗窃财物"], limit).take() for limit in (50, 5))
    assert list(cut) == [*whole[:4], whole[-1]]


def test_the_segmenters_agree_on_real_cases(real_data):
    facts = [clean_fact(case.fact) for case in read(real_data / "cail10k/valid.jsonl")[:200]]
    python, rust = segment(facts, "jieba"), segment(facts, "rjieba")
    shared = sum(len(set(a) & set(b)) for a, b in zip(python, rust, strict=True))
    assert shared > 0.99 * sum(len(set(words)) for words in python)


@pytest.mark.parametrize(
    "name", ["cail13k/train.jsonl", "forms/hub_flat_columns.jsonl", "forms/bracketed_charges.jsonl"]
)
def test_real_files_read_whole(real_data, name):
    cases = read(real_data / name)
    assert len(cases) == (real_data / name).read_bytes().count(b"\n")
    assert all(isinstance(case, Case) and "[" not in case.verdict.charges[0] for case in cases)


def test_a_cased_tokenizer_without_capitals_is_made_to_read_them(tmp_path):
    vocabulary = {
        piece: n for n, piece in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "人", "a"])
    }
    BertTokenizer(vocabulary, do_lower_case=False).save_pretrained(tmp_path)
    tokenizer = PieceTokenizer.for_encoder(EncoderSettings(name=str(tmp_path)))
    assert list(tokenizer.encode(["人A"], 9).take()[0]) == [2, 5, 6, 3]
    del vocabulary["人"]
    BertTokenizer(vocabulary).save_pretrained(tmp_path)
    with pytest.raises(NeurJudgeError, match="cannot read Chinese"):
        PieceTokenizer.for_encoder(EncoderSettings(name=str(tmp_path)))
