"""The static path and its dry run. Only the slow test generates code: the others trace, or run eagerly."""

import copy
import shutil
from collections import Counter
from functools import partial
from typing import get_args

import numpy as np
import pytest
import torch
from torch._dynamo.testing import CompileCounter
from torch.testing import assert_close

from neurjudge.config.settings import LossSettings, Settings, TrainSettings, Variant
from neurjudge.inference.folder import load_model
from neurjudge.model import fused_layer
from neurjudge.model.bert import BertEncoder
from neurjudge.model.dropout import DropoutSwitch
from neurjudge.model.fused_layer import FusedLayers
from neurjudge.model.layout import TiledLayout
from neurjudge.model.static_batch import StaticBatch, StaticShape
from neurjudge.model.texts import Texts
from neurjudge.training import path_selection
from neurjudge.training.batching import Loader
from neurjudge.training.dealing import plan_static_shape, split_evenly, stratify_steps
from neurjudge.training.events import PathSelected, Stepped
from neurjudge.training.static_path import StaticPath
from neurjudge.training.step import Learner
from tests.support import (
    GRU,
    new_model,
    one_hot_targets,
    random_texts,
    small_network,
    small_transformer,
    tiny_settings,
    train_here,
)

FACTS = random_texts([150, 65, 64, 9, 1])
SHAPE = StaticShape(case_count=7, token_count=640, max_length=160)
STATIC = ("train.compile=true", "train.epochs=2", "train.label_refresh=4", "train.checkpoint_steps=5")


@pytest.fixture
def uncompiled(monkeypatch):
    monkeypatch.setattr(torch, "compile", lambda function, **_: function)


def select_path(prepared, *overrides, previous=None):
    model = new_model(prepared, tiny_settings(*overrides))
    loader = Loader(prepared, model)
    learner = Learner(model.network, model.settings, loader.total_steps)
    choice = path_selection.select_path(learner, partial(loader.build_dry_run_sample, 1), previous)
    assert choice.static == isinstance(learner.path, StaticPath) and not learner.gradients.flat.any()
    return choice


@pytest.mark.parametrize("kind", ["bert", "electra", "ernie", "roberta", "xlm-roberta"])
def test_fused_layers_equal_transformers_in_outputs_and_gradients(kind):
    reference, facts = small_transformer(kind).double(), Texts.pad(FACTS)
    encoder, batch = BertEncoder(copy.deepcopy(reference)), StaticBatch.pack(FACTS, one_hot_targets(5), SHAPE)
    embedded = encoder.embed_packed(batch.ids, batch.positions, None)
    actual = encoder.run_fused_layers(FusedLayers(), embedded, batch)[: sum(facts.lengths)]
    ids = facts.ids.masked_fill(~facts.mask, reference.config.pad_token_id)
    expected = reference(ids, facts.mask.long()).last_hidden_state[facts.mask]
    assert_close(actual, expected)
    for states in (actual, expected):
        states.sin().sum().backward()
    gradients = {name: weight.grad for name, weight in encoder.transformer.named_parameters()}
    assert_close(gradients, {name: reference.get_parameter(name).grad for name in gradients})


@pytest.mark.parametrize("variant", get_args(Variant))
def test_static_path_equals_the_plain_path(variant, uncompiled):
    network, loss = small_network(variant=variant).double(), LossSettings((1.0, 0.5, 2.0), 0.1)
    learner = Learner(network, Settings(loss=loss, train=TrainSettings(precision="float32")), 1)
    labels, targets = network.snapshot_labels(), [target.double() for target in one_hot_targets(5)]
    results = []
    for path in (learner.plain_path, StaticPath(network, loss, None, SHAPE)):
        learner.gradients.clear()
        (batch,) = path.collate(FACTS, targets)
        summed, logits = path.run_batch(batch, labels, 0.25)
        results.append((summed, [task[:5] for task in logits], learner.gradients.flat.clone()))
    assert_close(*results)


def test_stratified_steps_have_equal_tokens_and_fit_one_shape():
    lengths = np.random.default_rng(0).lognormal(4.6, 0.6, 20_000).clip(4, 500).astype(int)
    epochs = [stratify_steps(lengths, 40, np.random.default_rng(seed)) for seed in (0, 1)]
    assert sorted(np.concatenate(epochs[1])) == list(range(len(lengths)))
    assert max(len(np.intersect1d(epochs[0][0], rows)) for rows in epochs[1]) < 50

    shape = plan_static_shape([lengths[rows] for rows in epochs[0]], 2, 16384, 500)
    assert shape.case_count == 125 and shape.token_count < 1.03 * 125 * lengths.mean()
    for rows in epochs[1]:
        for share in split_evenly(lengths[rows], 2):
            parts = split_evenly(lengths[rows][share], 2)
            assert max(lengths[rows][share][part].sum() for part in parts) <= shape.token_count


@pytest.mark.parametrize(("world_size", "token_count"), [(1, None), (3, None), (1, 160)])
def test_static_batches_hold_every_case_once_an_epoch(prepared, uncompiled, world_size, token_count):
    """With 160 tokens no step fits the shape, so each overflows into further micro-batches."""
    model = new_model(prepared, tiny_settings("train.epochs=1"))
    loader = Loader(prepared, model, window_cases=60)
    shape = loader.build_dry_run_sample(world_size).shape
    shape = StaticShape(shape.case_count, token_count or shape.token_count, shape.max_length)
    path = StaticPath(model.network, model.settings.loss, None, shape)
    steps = [step for rank in range(world_size) for step in loader.steps(path, 0, rank, world_size)]
    batches = [batch for step in steps for batch in step.batches]
    assert len({tuple(tensor.shape for tensor in batch.tensors) for batch in batches}) == 1
    seen = Counter(
        tuple(batch.ids[batch.starts[case] : batch.starts[case + 1]].tolist())
        for batch in batches
        for case in batch.targets[0].any(1).nonzero().flatten()
    )
    expected = (ids for window, rows in loader.plan() for ids in window.facts.take(rows))
    assert seen == Counter(tuple(ids.tolist()) for ids in expected)
    assert seen.total() == prepared.manifest.count("train")


def test_a_run_compiles_once(prepared, tmp_path, monkeypatch):
    torch.compiler.reset()
    counter, graph_counts = CompileCounter(), []
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=counter, fullgraph=True))
    _, model = train_here(
        prepared, tmp_path, tiny_settings(*STATIC), lambda _: graph_counts.append(counter.frame_count)
    )
    # Before the dry run, and from then on: the projection, the rest of a layer, and the heads.
    assert set(graph_counts) == {0, 3} and model.provenance["step_path"] == "static"


def train_with_interruption(prepared, directory, settings):
    def interrupt(event):
        if isinstance(event, Stepped) and event.step == 16:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_here(prepared, directory, settings, interrupt)
    events = []
    train_here(prepared, directory, settings, events.append)
    assert events[0].step == 15
    return events


def test_resume_matches_an_uninterrupted_static_run(prepared, tmp_path, uncompiled):
    train_here(prepared, tmp_path / "whole", tiny_settings(*STATIC))
    train_with_interruption(prepared, tmp_path / "resumed", tiny_settings(*STATIC))
    whole, resumed = load_model(tmp_path / "whole"), load_model(tmp_path / "resumed")
    assert whole.id == resumed.id and resumed.provenance["step_path"] == "static"


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("g++"), reason="compiling for a CPU needs g++")
def test_generated_code_passes_the_dry_run_and_resumes_exactly(prepared, tmp_path):
    torch.compiler.reset()
    train_here(prepared, tmp_path / "whole", tiny_settings(*STATIC))
    events = train_with_interruption(prepared, tmp_path / "resumed", tiny_settings(*STATIC))
    (selected,) = (event for event in events if isinstance(event, PathSelected))
    assert selected.static, selected.reason
    assert load_model(tmp_path / "whole").id == load_model(tmp_path / "resumed").id


def swap_key_and_value(monkeypatch):
    project = fused_layer.project_qkv
    monkeypatch.setattr(fused_layer, "project_qkv", lambda *inputs: [project(*inputs)[n] for n in (0, 2, 1)])


def detach_one_weight(monkeypatch):
    def apply_linear(dense, states):
        return torch.nn.functional.linear(states, dense.weight.detach().to(states), dense.bias.to(states))

    monkeypatch.setattr(fused_layer, "_apply_linear", apply_linear)


def mix_cases(monkeypatch):
    monkeypatch.setattr(
        TiledLayout, "expand_to_rows", lambda layout, values: (values[layout.row_cases] + 1) % 3
    )


def freeze_inputs(monkeypatch):
    run_pass, batches = StaticPath._run_pass, []
    monkeypatch.setattr(
        StaticPath, "_run_pass", lambda path, b: batches.append(b) or run_pass(path, batches[0])
    )


def return_nan(monkeypatch):
    monkeypatch.setattr(TiledLayout, "compute_softmax", lambda _, scores: scores * torch.nan)


@pytest.mark.parametrize("dtype", [None, torch.bfloat16])
@pytest.mark.parametrize(
    "inject_fault", [None, swap_key_and_value, detach_one_weight, mix_cases, freeze_inputs, return_nan]
)
def test_dry_run_rejects_a_wrong_static_path(prepared, uncompiled, monkeypatch, inject_fault, dtype):
    monkeypatch.setattr("neurjudge.training.step.training_type", lambda *_: dtype)
    if inject_fault:
        inject_fault(monkeypatch)
    choice = select_path(prepared, "train.compile=true")
    assert choice.static == (inject_fault is None), choice.reason
    assert ("the static path is wrong" if inject_fault else "gradients agree") in choice.reason


def test_a_run_with_a_failing_static_path_equals_a_plain_run(prepared, tmp_path, monkeypatch):
    def fail(*_):
        raise RuntimeError("no C++ compiler")

    monkeypatch.setattr(torch, "compile", lambda *_, **__: fail)
    events = []
    train_here(prepared, tmp_path / "failed", tiny_settings(*STATIC, "train.max_steps=4"), events.append)
    train_here(
        prepared, tmp_path / "plain", tiny_settings(*STATIC, "train.max_steps=4", "train.compile=false")
    )
    assert PathSelected(False, "the static path failed (no C++ compiler)") in events
    assert load_model(tmp_path / "failed").id == load_model(tmp_path / "plain").id


@pytest.mark.parametrize(
    ("plain_seconds", "static_seconds", "previous", "static", "reason"),
    [
        (10, 5, None, True, "5,000 ms against the plain path's 10,000 ms"),
        (10, 11, None, False, "not faster"),
        (0.1, 0.05, None, False, "too short"),
        (0.1, 11, True, True, "gradients agree"),
        (10, 5, False, False, "before it was resumed"),
    ],
)
def test_dry_run_selects_by_time(
    prepared, uncompiled, monkeypatch, plain_seconds, static_seconds, previous, static, reason
):
    def time_path(path, *_):
        return static_seconds if isinstance(path, StaticPath) else plain_seconds

    monkeypatch.setattr(path_selection, "_time_path", time_path)
    choice = select_path(prepared, "train.epochs=20", previous=previous)
    assert choice.static == static and reason in choice.reason


@pytest.mark.parametrize(
    ("overrides", "reason"),
    [
        (GRU, "gru has no static path"),
        (["train.sampling=grouped"], "train.sampling=stratified"),
        (["train.label_refresh=0"], "train.label_refresh"),
        (["encoder.attention_dropout=0.1"], "encoder.attention_dropout"),
    ],
)
def test_dry_run_names_the_setting_that_excludes_the_static_path(prepared, overrides, reason):
    choice = select_path(prepared, "train.compile=true", *overrides)
    assert not choice.static and reason in choice.reason


def test_dropout_switch_keeps_the_rate_and_the_mean():
    network, ones = torch.nn.Sequential(original := torch.nn.Dropout(0.25)), torch.ones(100_000)
    switch = DropoutSwitch(network, ones.device)
    with switch.disable_dropout():
        assert torch.equal(network(ones), ones)
    dropped = network(ones)
    assert (float((dropped == 0).float().mean()), float(dropped.mean())) == pytest.approx((0.25, 1), abs=0.01)
    switch.restore_modules()
    assert network[0] is original
