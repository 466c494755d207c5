import re
from pathlib import Path

import pytest

from neurjudge.config.loading import load_settings, preset_names
from neurjudge.config.settings import Settings
from neurjudge.errors import NeurJudgeError


def test_every_preset_loads_and_differs():
    assert {"demo", "bert-cpu", "small", "big", "paper-gru", "paper-bert"} <= set(preset_names())
    assert len({load_settings(name) for name in preset_names()}) == len(preset_names())


@pytest.mark.parametrize("preset", ["paper-gru", "paper-bert"])
def test_the_papers_presets_are_as_published(preset):
    settings = load_settings(preset)
    train = settings.train
    assert (train.epochs, train.batch_size, settings.model.graph_layers, train.head_rate) == (
        16,
        128,
        2,
        1e-3,
    )
    assert (train.warmup, train.decay, train.weight_decay, train.clip, train.label_refresh) == (
        0,
        "none",
        0,
        None,
        0,
    )
    assert settings.loss.weights == (1, 1, 1) and settings.data.protocol is None


def test_overrides_are_typed():
    overrides = [
        "train.epochs=2",
        "train.head_rate=1e-3",
        "loss.weights=[1, 0.5, 2]",
        "model.tau=0.3,0.4",
        "encoder.layers=null",
    ]
    settings = load_settings("bert-cpu", overrides)
    assert (settings.train.epochs, settings.train.head_rate, settings.encoder.layers) == (2, 0.001, None)
    assert (settings.loss.weights, settings.model.tau) == ((1, 0.5, 2), (0.3, 0.4))


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.epoch=2", "Did you mean train.epochs"),
        ("tau=0.3", "Did you mean model.tau"),
        ("train.epochs", "KEY=VALUE"),
        ("train.epochs=0", "greater than or equal to 1"),
        ("train.epochs=many", "train.epochs cannot be 'many'"),
        ("model.variant=plus", "'neurjudge+'"),
        ("model.tau=3", "from -1 to 1"),
        ("loss.weights=1,1", "three numbers"),
        ("loss.weights=0,0,0", "one above 0"),
    ],
)
def test_a_bad_setting_names_the_fix(override, message):
    with pytest.raises(NeurJudgeError, match=re.escape(message)):
        load_settings(None, [override])


def test_a_preset_file_may_start_from_another(tmp_path):
    file = tmp_path / "mine.yaml"
    file.write_bytes("\ufeffpreset: bert-cpu\r\ntrain:\r\n  head_rate: 1e-4\r\nmodel.tau: 0.2\r\n".encode())
    settings = load_settings(str(file))
    assert (settings.encoder.layers, settings.train.head_rate, settings.model.tau) == (2, 1e-4, 0.2)
    file.write_text("train: [")
    with pytest.raises(NeurJudgeError, match="not valid YAML"):
        load_settings(str(file))
    with pytest.raises(NeurJudgeError, match="bert-cpu, big"):
        load_settings("huge")


def test_the_manual_lists_every_setting():
    manual = (Path(__file__).parents[1] / "docs/settings.md").read_text("utf-8")
    assert [key for key in Settings().flat() if f"`{key}`" not in manual] == []
