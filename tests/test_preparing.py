import json
import sys
import zipfile
from itertools import pairwise

import pytest

from neurjudge.corpus.counts import describe_counts
from neurjudge.corpus.fictional import fictional_cases
from neurjudge.corpus.neutral import as_read
from neurjudge.corpus.prepared import Prepared
from neurjudge.corpus.protocols import Protocol
from neurjudge.corpus.vectors import word_vectors
from neurjudge.errors import NeurJudgeError
from neurjudge.progress import SILENT
from neurjudge.storage import Location
from tests.support import (
    GRU,
    PHRASE_COUNT,
    TOKENIZER,
    Messages,
    prepare_here,
    record,
    tiny_settings,
    write_cases,
)

CASES = fictional_cases(300)
LONG = "被告人于某日在某地的商店里拿走了他人放在桌上的一部手机"


def facts(prepared, split):
    return [case.fact for case in prepared.cases(split)]


def write_splits(folder, **splits):
    for split, records in splits.items():
        write_cases(folder / f"{split}.jsonl", records)
    return folder


def official_zip(path):
    sets = {
        "exercise_contest/data_train.json": [record(f"{LONG}{n}") for n in range(120)],
        "exercise_contest/data_valid.json": [record(f"{LONG}甲{n}") for n in range(5)],
        "exercise_contest/data_test.json": [record(f"{LONG}乙{n}") for n in range(7)],
        "first_stage/train.json": [record(f"{LONG}丙{n}", articles=["264"]) for n in range(200)],
        "first_stage/test.json": [record(f"{LONG}丁{n}", articles=["264"]) for n in range(9)],
        "restData/rest_data.json": CASES[:3],
        "final_test.json": CASES[:3],
    }
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("__MACOSX/final_all_data/first_stage/._train.json", b"\0\5")
        for name, records in sets.items():
            archive.writestr(f"final_all_data/{name}", "\n".join(map(json.dumps, records)))
    return path


def test_duplicates_and_held_out_cases_leave_training(tmp_path):
    respaced = record(" ".join(CASES[60]["fact"].split("，")).replace(" ", " ， "))
    train = [*CASES[:50], CASES[0], CASES[50], respaced]
    data = write_splits(
        tmp_path / "in", train=train, valid=[*CASES[50:60], CASES[61]], test=[*CASES[60:70], CASES[62]]
    )
    prepared = prepare_here(data, tmp_path / "out")
    assert [prepared.manifest.count(split) for split in ("train", "valid", "test")] == [50, 10, 10]
    assert prepared.manifest.dropped == {
        "duplicate": {"train": 1, "test": 1},
        "also in valid or test": {"train": 2, "valid": 1},
    }
    assert not set(facts(prepared, "train")) & {*facts(prepared, "valid"), *facts(prepared, "test")}


def test_cases_sorted_by_charge_come_out_shuffled(tmp_path):
    in_runs = sorted(CASES, key=lambda case: case["meta"]["accusation"])
    prepared = prepare_here(write_cases(tmp_path / "in.jsonl", in_runs), tmp_path / "out", chunk_bytes=9000)
    charges = [case.verdict.charges for case in prepared.cases("train")]
    assert sum(a != b for a, b in pairwise(charges)) > 0.7 * len(charges)
    assert len(set(charges[:30])) == 6


def test_the_result_depends_on_the_cases_alone(tmp_path):
    one = prepare_here(write_cases(tmp_path / "a.jsonl", CASES), tmp_path / "a")
    other = prepare_here(write_cases(tmp_path / "b.jsonl", CASES[::-1]), tmp_path / "b", chunk_bytes=5000)
    assert one.manifest.fingerprint == other.manifest.fingerprint
    assert facts(one, "train") == facts(other, "train") and facts(one, "test") == facts(other, "test")
    relabelled = prepare_here(
        write_cases(tmp_path / "c.jsonl", [record(CASES[0]["fact"], months=99), *CASES[1:]]), tmp_path / "c"
    )
    assert relabelled.manifest.fingerprint != one.manifest.fingerprint


def test_rows_hold_words_and_tokens_of_the_clean_fact(prepared):
    row = prepared.table(prepared.files("train")).to_pylist()[0]
    read = as_read(row["fact"], mask=True)
    assert "".join(row["words"]) == read and len(row["words"]) < len(read)
    assert row["tokens"] == prepared.load_tokenizer(TOKENIZER).split([read])[0].as_py()


def test_bad_lines_are_listed_with_their_numbers_and_counted_aloud(tmp_path):
    lines = [
        *CASES[:40],
        "{broken",
        "",
        *CASES[40:90],
        record(" "),
        record("事实", months="不久"),
        record("事实", articles=[1]),
    ]
    messages = Messages()
    data = write_splits(tmp_path / "in", train=lines, test=[record("别的事实", ["不存在"])])
    prepared = prepare_here(data, tmp_path / "out", progress=messages, chunk_bytes=3000)
    rejects = [json.loads(line) for line in (tmp_path / "out/rejects.jsonl").read_text("utf-8").splitlines()]
    assert [(entry["file"], entry["at"]) for entry in rejects] == [
        ("train.jsonl", f"line {n}") for n in (41, 93, 94, 95)
    ]
    assert "JSON" in rejects[0]["reason"] and "不久" in rejects[2]["reason"]
    assert "4 bad of 94 records (line 41" in messages.lines[0]
    assert prepared.manifest.count("train") + prepared.manifest.count("valid") == 90
    assert [case.verdict.charges for case in prepared.cases("test")] == [("不存在",)]


def test_a_mostly_bad_file_stops_preparing_until_it_is_mended(tmp_path):
    data = write_splits(tmp_path / "in", train=CASES, test=[CASES[0], "x", "y"])
    with pytest.raises(NeurJudgeError, match=r"2 of 3 records in test\.jsonl .*line 2"):
        prepare_here(data, tmp_path / "out")
    assert Prepared.find(Location.parse(tmp_path / "out")) is None
    assert prepare_here(write_splits(data, test=CASES[:3]), tmp_path / "out").manifest.count("test") == 3


@pytest.mark.parametrize(("lines", "message"), [([], "holds no cases"), (CASES[:1], "Give more cases")])
def test_too_little_data_says_so(tmp_path, lines, message):
    with pytest.raises(NeurJudgeError, match=message):
        prepare_here(write_cases(tmp_path / "in.jsonl", lines), tmp_path / "out")


def test_validation_is_cut_from_training_where_there_is_none(tmp_path):
    prepared = prepare_here(
        write_splits(tmp_path / "in", train=CASES[:280], test=CASES[280:]), tmp_path / "out"
    )
    assert 15 < prepared.manifest.count("valid") < 45
    assert prepared.manifest.count("train") + prepared.manifest.count("valid") == 280


def test_prepared_data_is_reused_and_nothing_else_is_overwritten(tmp_path, cases_file):
    first = prepare_here(cases_file, tmp_path / "out")
    written = (tmp_path / "out/manifest.json").stat().st_mtime_ns
    assert prepare_here(cases_file, tmp_path / "out").manifest == first.manifest
    assert prepare_here(tmp_path / "out", tmp_path / "unused").folder.path == first.folder.path
    with pytest.raises(NeurJudgeError, match="from other data"):
        prepare_here(write_cases(tmp_path / "other.jsonl", CASES), tmp_path / "out")
    assert (tmp_path / "out/manifest.json").stat().st_mtime_ns == written

    mine = write_cases(tmp_path / "mine/train/notes.jsonl", ["keep"])
    with pytest.raises(NeurJudgeError, match="not prepared data"):
        prepare_here(cases_file, tmp_path / "mine")
    assert mine.exists()


def test_prepared_data_is_tokenized_again_for_another_encoder(tmp_path, cases_file):
    words_only = prepare_here(cases_file, tmp_path / "words", tokenizer=None)
    again = prepare_here(tmp_path / "words", tmp_path / "again", segmenter="jieba")
    assert (
        again.manifest.fingerprint == words_only.manifest.fingerprint and again.manifest.segmenter == "jieba"
    )
    assert "tokens" in again.table(again.files("valid")).column_names
    assert facts(again, "train") == facts(words_only, "train")


def test_small_data_is_prepared_without_ray(cli, cases_file, prepared, tmp_path):
    result = cli("prepare", "--data", cases_file, "--out", tmp_path, "--preset", "demo")
    assert result.returncode == 0 and prepared.manifest.fingerprint in result.stdout


def test_small_data_still_goes_to_a_named_cluster(cli, cases_file, tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "ray://head:10001")
    result = cli("prepare", "--data", cases_file, "--out", tmp_path, "--preset", "demo")
    assert result.returncode == 2 and "not the head's own address" in result.stderr


def test_a_file_uri_works_like_a_path(tmp_path, cases_file, prepared):
    assert (
        prepare_here(cases_file.as_uri(), (tmp_path / "out").as_uri(), phrase_count=PHRASE_COUNT).manifest
        == prepared.manifest
    )


@pytest.mark.parametrize("unpacked", [False, True])
@pytest.mark.parametrize(
    ("subset", "read"), [("small", {"train": 120, "valid": 5, "test": 7}), ("big", {"train": 200, "test": 9})]
)
def test_the_official_zip_works_as_it_is(tmp_path, subset, read, unpacked):
    data = official_zip(tmp_path / "CAIL2018_ALL_DATA.zip")
    if unpacked:
        zipfile.ZipFile(data).extractall(data := tmp_path / "all")
    manifest = prepare_here(data, tmp_path / "out", subset=subset).manifest
    assert (manifest.read, manifest.protocol, manifest.official) == (read, "paper", subset)
    assert {"small": "108,619", "big": "1,593,982"}[subset] in describe_counts(manifest)
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        "manifest.json",
        "rejects.jsonl",
        "test",
        "train",
        "valid",
    ]


def protocol_data(folder):
    train = [record(f"{LONG}{n}") for n in range(110)]
    train += [record(f"{LONG}骗{n}", ["诈骗"], [266]) for n in range(100)]
    train += [train[0], record(f"{LONG}二审"), record("太短了"), record(f"{LONG}重", articles=[264, 264])]
    train += [record(f"{LONG}多", ["盗窃", "诈骗"], [264, 266]), record(f"{LONG}稀", ["抢劫"], [263])]
    return write_splits(
        folder, train=train, valid=[record(f"{LONG}验")], test=[train[1], record(f"{LONG}测")]
    )


@pytest.mark.parametrize(
    ("protocol", "dropped", "charges"),
    [
        (None, {"duplicate": 1, "also in valid or test": 1}, 3),
        ("paper", {"several charges or articles": 1, "rare charge or article": 101}, 1),
        (
            "ladan",
            {
                "second instance": 1,
                "several charges or articles": 2,
                "rare charge or article": 1,
                "10 words or fewer": 1,
            },
            2,
        ),
    ],
)
def test_protocols_count_what_each_step_drops(tmp_path, protocol, dropped, charges):
    prepared = prepare_here(protocol_data(tmp_path / "in"), tmp_path / "out", protocol=protocol)
    manifest = prepared.manifest
    assert {step: counts["train"] for step, counts in manifest.dropped.items()} == dropped
    assert manifest.count("train") == 216 - sum(dropped.values()) and len(manifest.charges) == charges
    assert sum(case.duplicate for case in prepared.cases("test")) == (protocol is not None)
    table = describe_counts(manifest)
    assert all(step in table for step in dropped) and "published" not in table


def test_ladan_keeps_the_text_between_its_formulas():
    assert Protocol("ladan").trim("某检察院指控:甲盗窃。上述事实,有证据") == "甲盗窃。"
    assert Protocol("ladan").trim("甲盗窃。") == "甲盗窃。"
    assert Protocol("paper").trim("指控:甲。上述事实") == "指控:甲。上述事实"


def test_word_vectors_come_from_the_training_split_alone(tmp_path):
    data = write_splits(tmp_path / "in", train=CASES[:60], valid=[record(f"企鹅{n}企鹅") for n in range(9)])
    prepared, encoder = prepare_here(data, tmp_path / "out"), tiny_settings(*GRU).encoder
    first, again = (word_vectors(prepared, encoder, Location.parse(tmp_path), SILENT) for _ in range(2))
    assert "被告人" in first.words and "企鹅" not in first.words
    assert first.vectors.shape == (len(first.words), 16)
    assert again.words == first.words and (again.vectors == first.vectors).all()


def test_word_vectors_from_a_file(prepared, tmp_path):
    file = tmp_path / "vectors.txt"
    encoder = tiny_settings(*GRU, f"encoder.vectors={file}").encoder
    file.write_text("3 2\n被告人 1 2\n被告人 5 6\n手机 3 4\n", "utf-8")
    loaded = word_vectors(prepared, encoder, prepared.folder, SILENT)
    assert (loaded.words, loaded.vectors.tolist()) == (["被告人", "手机"], [[1, 2], [3, 4]])
    file.write_text("not vectors")
    with pytest.raises(NeurJudgeError, match="Cannot read word vectors"):
        word_vectors(prepared, encoder, prepared.folder, SILENT)


def test_without_gensim_word_vectors_say_how_to_get_it(prepared, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "gensim", None)
    with pytest.raises(NeurJudgeError, match=r"python scripts/install_gensim\.py"):
        word_vectors(prepared, tiny_settings(*GRU).encoder, Location.parse(tmp_path), SILENT)


def test_real_cases_lose_nothing(real_data, tmp_path):
    manifest = prepare_here(real_data / "cail10k", tmp_path, tokenizer=None).manifest
    assert [manifest.count(split) for split in ("train", "valid", "test")] == [8331, 670, 1227]
    assert (len(manifest.charges), len(manifest.articles)) == (79, 70)


def test_files_that_are_not_read_are_named(tmp_path):
    data = write_splits(tmp_path / "in", train=CASES)
    for name in ("test.jsonl.xz", "valid/2019/a.jsonl", "copy/exercise_contest/data_train.json", "notes.txt"):
        write_cases(data / name, CASES[:5])
    messages = Messages()
    manifest = prepare_here(data, tmp_path / "out", progress=messages).manifest
    assert (manifest.read, manifest.official, manifest.count("test")) == ({"train": 300}, None, 0)
    assert "data_train.json, test.jsonl.xz, valid/2019/a.jsonl:" in messages.lines[0]
