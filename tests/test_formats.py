"""What earlier releases stored still opens, and what a later one stored is refused."""

import json
import shutil
from dataclasses import replace
from pathlib import Path
from typing import get_args

import pytest
import torch

from neurjudge import Judge
from neurjudge.config.loading import load_settings
from neurjudge.config.settings import Settings, Variant
from neurjudge.corpus import prepared as prepared_module
from neurjudge.corpus.cleaning import clean_fact
from neurjudge.corpus.fictional import fictional_cases
from neurjudge.corpus.neutral import as_read
from neurjudge.corpus.prepared import Prepared, is_format_1
from neurjudge.corpus.quantities import amounts
from neurjudge.corpus.vectors import word_vectors
from neurjudge.errors import NeurJudgeError
from neurjudge.inference import description, precedents
from neurjudge.inference.description import Description
from neurjudge.inference.folder import load_model, save_model
from neurjudge.inference.format_1 import FORMAT_1_FEATURE_NAMES
from neurjudge.inference.measures import measure
from neurjudge.progress import SILENT
from neurjudge.storage import Location
from neurjudge.training.building import build_model
from neurjudge.training.finishing import finalize_run
from neurjudge.training.labelling import describe_labels
from neurjudge.training.loop import fit
from neurjudge.training.run import CHECKPOINT_FORMAT, Run, first_difference
from neurjudge.tuning.ledger import Ledger
from tests import processes
from tests.support import demo_flags, new_model, roughly, small_network, tiny_settings

VERSIONS = sorted((Path(__file__).parent / "formats").glob("[0-9]*"))
SUPPLEMENT = VERSIONS[0].with_name("supplement-1")  # more of what the release of format 1 wrote


@pytest.fixture(params=VERSIONS, ids=lambda folder: folder.name)
def saved(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "saved")


def test_the_current_format_is_among_the_saved_ones():
    assert str(max(description.FORMAT, prepared_module.FORMAT, precedents.FORMAT, CHECKPOINT_FORMAT)) in [
        v.name for v in VERSIONS
    ]


def read_supplement(name):
    return json.loads((SUPPLEMENT / name).read_bytes())


def test_saved_models_judge_as_they_did(saved):
    then = json.loads((saved / "judgments.json").read_bytes())
    for name, before in then["by"].items():
        now = json.loads(json.dumps(Judge.load(saved / name).predict(then["fact"])[0].to_dict()))
        assert {key: now[key] for key in before} == roughly(before, tolerance=5e-3)


def test_a_model_saved_again_keeps_its_id_and_its_input(saved, tmp_path):
    for name in ("bert", "int8"):
        before = Description.read(saved / name)
        save_model(load_model(saved / name), Location.parse(tmp_path / name))
        assert replace(Description.read(tmp_path / name), folder=before.folder) == before


def test_preprocessing_version_1_and_format_1_features_are_unchanged():
    for case in read_supplement("inputs.json"):
        cleaned = clean_fact(case["text"])
        assert (as_read(cleaned, True), as_read(cleaned, False)) == (case["masked"], case["unmasked"])
        assert list(map(list, amounts(case["masked"]))) == case["amounts"]
        features = measure([case["masked"]], FORMAT_1_FEATURE_NAMES)[0]
        assert features.tolist() == pytest.approx(case["features"], abs=1e-4)


def test_a_model_is_given_the_features_that_it_names(prepared, tmp_path):
    model, run = new_model(prepared, tiny_settings("train.max_steps=1")), Run(Location.parse(tmp_path))
    model.feature_names = ("谅解", "max(money):8-10")
    fit(model, prepared, run, lambda _: None)
    finalize_run(run, prepared)
    scores = Judge.load(tmp_path).score(["窃得3万元,取得谅解"])
    assert scores.blend.measures.tolist() == [[1, 2]]


@pytest.mark.parametrize("variant", [*get_args(Variant), "bert"])
def test_state_dict_keys_and_their_order_are_those_of_format_1(variant):
    network = small_network() if variant == "bert" else small_network("gru", variant=variant)
    actual = [(key, list(tensor.shape)) for key, tensor in network.state_dict().items()]
    assert actual == list(read_supplement("weights.json")[variant].items())


def test_the_same_command_gives_a_format_1_run_its_settings():
    for preset, stored in read_supplement("presets.json"):
        assert (
            first_difference(Settings.from_dict(stored), load_settings(preset, resumes_format_1=True)) is None
        )
    assert Run(Location.parse(VERSIONS[0] / "run")).is_format_1 and is_format_1(str(VERSIONS[0] / "data"))
    assert not Run(Location.parse(VERSIONS[1] / "run")).is_format_1


@pytest.mark.slow
def test_a_format_1_search_continues(tmp_path):
    search = shutil.copytree(SUPPLEMENT / "search", tmp_path / "search")
    sizes = ("encoder.gru_size=4", "encoder.vector_size=8", "encoder.label_tokens=16", "train.epochs=2")
    flags = [
        "--data",
        search / "data",
        "--out",
        search,
        "--trials",
        1,
        *demo_flags("encoder.name=gru", *sizes),
    ]
    (stored,) = Ledger(Location.parse(search)).trials.values()
    result = processes.run("neurjudge", "tune", *flags)
    assert result.returncode == 0, result.stdout
    ledger = Ledger(Location.parse(search))
    assert ledger.trials[1].status == "finished" and ledger.trials[1].validations[0] == stored.validations[0]
    assert ledger.is_format_1 and Judge.load(search).model.calibration


def test_a_saved_index_serves_its_model_and_that_ones_export(saved):
    fact = fictional_cases(3)[2]["fact"]
    for name in ("bert", "int8"):
        (found,) = Judge.load(saved / name, index=saved / "index").predict(fact, precedents=1)[0].precedents
        assert found.fact == fact and found.similarity > 0.98


def test_a_saved_run_resumes_on_its_saved_data(saved):
    data, run = Prepared.find(Location.parse(saved / "data")), Run(Location.parse(saved / "run"))
    settings = Settings.from_dict((run.folder / "run.json").read_json()["settings"])
    labels, events = describe_labels(data.manifest), []
    run.claim(settings, data.manifest, labels)
    vectors = word_vectors(data, settings.encoder, run.folder, SILENT)
    fit(build_model(data, labels, settings, vectors), data, run, events.append)
    finalize_run(run, data)
    assert events[0].step == events[0].total_steps / 2 and run.finished


def test_newer_formats_are_refused(saved):
    for name, key in (("bert/neurjudge.json", "format"), ("data/manifest.json", "neurjudge_data")):
        (saved / name).write_text(json.dumps({key: 99}))
    torch.save({"format": 99}, saved / "run/checkpoints/latest.pt")
    for read in (
        lambda: Judge.load(saved / "bert"),
        lambda: Prepared.find(Location.parse(saved / "data")),
        Run(Location.parse(saved / "run")).load_checkpoint,
    ):
        with pytest.raises(NeurJudgeError, match=r"format version 99.*Upgrade"):
            read()


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("bert/neurjudge.json", {"preprocessing": 99}, "preprocessing version 99"),
        ("bert/neurjudge.json", {"features": ["later"]}, "the feature 'later'"),
        ("data/manifest.json", {"preprocessing": 99}, "preprocessing version 99"),
    ],
)
def test_unknown_preprocessing_or_features_are_refused(tmp_path, name, change, message):
    saved = shutil.copytree(VERSIONS[-1], tmp_path / "saved")
    (saved / name).write_text(json.dumps(json.loads((saved / name).read_bytes()) | change))
    with pytest.raises(NeurJudgeError, match=f"{message}.*Upgrade"):
        Description.read(saved / "bert")
        Prepared.find(Location.parse(saved / "data"))
