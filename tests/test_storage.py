"""A file system rooted in a folder stands in for remote storage: it is not local, and has no real paths."""

import pytest
from pyarrow import fs

from neurjudge import Judge, NeurJudgeError
from neurjudge.corpus.fictional import SAMPLE_FACT
from neurjudge.storage import Location
from tests.support import GRU, prepare_here, tiny_settings, train_here


def test_a_failed_write_leaves_the_old_file_alone(tmp_path):
    file = Location.parse(tmp_path / "kept.txt")
    file.write_text("old")
    with pytest.raises(KeyboardInterrupt), file.create() as draft:
        draft.write(b"new")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("kept.txt", "old")]


def test_a_link_keeps_its_name_and_is_known_as_its_target(tmp_path):
    (tmp_path / "blob").touch()
    (tmp_path / "cases.parquet").symlink_to(tmp_path / "blob")
    link = Location.parse(tmp_path / "cases.parquet")
    assert link.name == "cases.parquet" and Location.parse(tmp_path / "blob").holds(link)


def test_a_bad_uri_is_named_without_its_secret():
    with pytest.raises(NeurJudgeError, match="s4://bucket") as refusal:
        Location.parse("s4://key:se/cret@bucket/run")
    assert "cret" not in str(refusal.value)


def test_data_runs_and_models_work_away_from_local_paths(cases_file, tmp_path):
    remote = Location(fs.SubTreeFileSystem(str(tmp_path), fs.LocalFileSystem()), "bucket")
    prepared = prepare_here(cases_file, remote / "data")
    run, model = train_here(prepared, remote / "run", tiny_settings(*GRU, "train.max_steps=2"))
    model.id = Judge.load(run.model).model.id
    loaded, trained = (Judge(each.network_alone()) for each in (Judge.load(run.model).model, model))
    assert loaded.predict([SAMPLE_FACT]) == trained.predict([SAMPLE_FACT])
