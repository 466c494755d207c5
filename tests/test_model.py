import copy
from functools import partial
from typing import get_args

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from torch.testing import assert_close

from neurjudge.config.settings import EncoderSettings, Settings, TrainSettings, Variant
from neurjudge.errors import NeurJudgeError
from neurjudge.model import attention, bert
from neurjudge.model.graph import (
    GraphConvolution,
    GraphDecomposition,
    join_similar,
    label_similarity,
    tau_for_degree,
)
from neurjudge.model.loss import summed_loss
from neurjudge.model.precision import autocast, reduced_type, training_type
from neurjudge.model.separation import reject
from neurjudge.model.texts import Texts, group_by_length
from neurjudge.training.plain_path import Batch
from neurjudge.training.step import Learner, Step
from tests import literal
from tests.support import one_hot_targets, random_texts, small_network, small_transformer

FACTS = random_texts([17, 4, 30, 1, 9])
WEIGHTS = (1.0, 0.5, 2.0)


@pytest.mark.parametrize("encoder", ["bert", "gru"])
def test_outputs_and_gradients_equal_the_literal_equations(encoder):
    fast = small_network(encoder).double()
    slow = copy.deepcopy(fast)
    assert fast.charge.adjacency.any() and fast.article.adjacency.any()
    targets = [target.double() for target in one_hot_targets(len(FACTS))]

    output = fast(Texts.pad(FACTS))
    summed_loss(output.logits, targets, WEIGHTS).backward()
    for case, ids in enumerate(FACTS):
        expected = literal.logits(slow, ids)
        assert_close([scores[case] for scores in output.logits], list(expected))
        literal.loss(expected, [target[case] for target in targets], WEIGHTS).backward()
    assert_close(*({name: p.grad for name, p in network.named_parameters()} for network in (fast, slow)))


@pytest.mark.parametrize("encoder", ["bert", "gru"])
def test_cached_and_projected_labels_give_the_exact_outputs(encoder):
    network, facts = small_network(encoder).double(), Texts.pad(FACTS)
    cached = network.snapshot_labels()
    assert not cached.charges.tokens.requires_grad and network.training
    for labels in (cached, network.project_labels(cached)):
        assert_close(network(facts, labels).logits, network(facts).logits)


def test_separated_parts_are_orthogonal_and_sum_to_the_whole():
    facts = Texts.pad(FACTS)
    output = small_network().double()(facts)
    by_charge, by_article = output.separations
    parts = [(s.scale[..., None] * s.attended, s.dissimilar()) for s in (by_charge, by_article)]
    for similar, dissimilar in parts:
        assert (similar * dissimilar).sum(-1).abs().max() < 1e-10
        assert similar[facts.mask].norm(dim=-1).min() > 0
    tokens = (parts[0][0], *parts[1])
    assert_close(sum(tokens), by_charge.states)
    for pooled, part in zip(output.circumstances, tokens, strict=True):
        assert_close(pooled[0], part[0, : len(FACTS[0])].mean(0))


def test_rejection_survives_a_zero_vector_and_half_precision():
    states = torch.full((1, 2, 768), 30.0, dtype=torch.float16, requires_grad=True)
    attended = torch.stack([torch.zeros(768), torch.full((768,), 30.0)])[None].half().requires_grad_()
    separation = reject(states, attended)
    assert_close(separation.scale, torch.tensor([[0.0, 1.0]]))
    separation.dissimilar().sum().backward()
    assert states.grad.isfinite().all() and attended.grad.isfinite().all()


@pytest.mark.parametrize("encoder", ["bert", "gru", "distilbert"])
@pytest.mark.parametrize("variant", get_args(Variant))
def test_a_case_scores_the_same_alone_and_in_any_batch(encoder, variant):
    network = small_network(encoder, variant=variant).double().eval()
    alone = network(Texts.pad(FACTS[1:2])).logits
    for mates in ([1, 2], [0, 3, 1], [4, 3, 2, 1, 0]):
        together = network(Texts.pad([FACTS[index] for index in mates])).logits
        assert_close([scores[mates.index(1)] for scores in together], [scores[0] for scores in alone])


@pytest.mark.parametrize("label_refresh", [0, 4])
@pytest.mark.parametrize("encoder", ["bert", "gru"])
@pytest.mark.parametrize("variant", get_args(Variant))
def test_every_parameter_gets_a_gradient(variant, encoder, label_refresh):
    network = small_network(encoder, variant=variant)
    learner = Learner(network, Settings(train=TrainSettings(label_refresh=label_refresh)), 10)
    learner.accumulate(Step([Batch(Texts.pad(FACTS), one_hot_targets(len(FACTS)))], len(FACTS)))
    # Two have a gradient of zero by their design: a bias on the keys, and the first cell's recurrence.
    idle = [name for name, p in network.named_parameters() if p.grad is None or not p.grad.any()]
    assert all(p.grad is not None for p in network.parameters())
    assert [name for name in idle if not name.endswith(("key.bias", "cells.0.weight_hh"))] == []


@pytest.mark.parametrize(
    ("variant", "views", "circumstances", "graph"),
    [
        ("neurjudge+", 2, 3, GraphDecomposition),
        ("gcn", 2, 3, GraphConvolution),
        ("att", 1, 3, type(None)),
        ("neurjudge", 0, 3, type(None)),
        ("adc", 0, 1, type(None)),
        ("mtl", 0, 0, type(None)),
    ],
)
def test_each_variant_has_its_parts(variant, views, circumstances, graph):
    network = small_network("gru", variant=variant)
    output = network(Texts.pad(FACTS))
    assert network.charge.classifier.in_features == 16 * (1 + views)
    assert len(output.circumstances) == circumstances
    assert isinstance(network.article.graph, graph)
    if variant == "adc":
        assert_close(output.logits[2], network.term(output.circumstances[0]))


def test_topjudge_chains_article_then_charge_then_term():
    network = small_network("gru", variant="topjudge")
    charge, article, term = network(Texts.pad(FACTS)).logits

    def reaches(scores):
        weights = [cell.weight_ih for cell in network.cells.cells]
        return [
            g is not None
            for g in torch.autograd.grad(scores.sum(), weights, retain_graph=True, allow_unused=True)
        ]

    assert [reaches(article), reaches(charge), reaches(term)] == [[1, 0, 0], [1, 1, 0], [1, 1, 1]]


@pytest.mark.parametrize("attend", [attention.attend_text_by_text, attention.attend_in_one_call])
@pytest.mark.parametrize("kind", ["bert", "electra", "ernie", "roberta", "xlm-roberta"])
def test_packed_encoders_equal_their_padded_form(kind, attend, monkeypatch):
    monkeypatch.setattr(attention, "attend_text_by_text", attend)
    plain, facts = small_transformer(kind).double(), Texts.pad(FACTS)
    encoder = bert.BertEncoder(copy.deepcopy(plain))
    rows = []
    encoder.transformer.encoder.layer[0].output.dense.register_forward_hook(
        lambda _, x, y: rows.append(y.shape[:-1])
    )
    expected = plain(facts.ids.masked_fill(~facts.mask, plain.config.pad_token_id), facts.mask.long())
    found = [states[facts.mask] for states in (encoder(facts), expected.last_hidden_state)]
    assert_close(*found)
    for states in found:
        states.sin().sum().backward()
    gradients = {name: weight.grad for name, weight in encoder.transformer.named_parameters()}
    assert_close(gradients, {name: plain.get_parameter(name).grad for name in gradients})
    assert rows == [(1, sum(facts.lengths))]


def test_an_encoder_loads_from_a_path_with_its_first_layers(tmp_path):
    whole = small_transformer()
    whole.save_pretrained(tmp_path)
    encoder = bert.BertEncoder.pretrained(EncoderSettings(name=str(tmp_path), layers=1))
    assert len(encoder.transformer.encoder.layer) == 1
    assert_close(encoder.transformer.encoder.layer[0].state_dict(), whole.encoder.layer[0].state_dict())
    with pytest.raises(NeurJudgeError, match="has 2"):
        bert.BertEncoder.pretrained(EncoderSettings(name=str(tmp_path), layers=3))
    with pytest.raises(NeurJudgeError, match="Cannot load the encoder"):
        bert.BertEncoder.pretrained(EncoderSettings(name=str(tmp_path / "absent")))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_reduced_precision_stays_near_float32(dtype, monkeypatch):
    monkeypatch.setattr(attention, "attend_text_by_text", attention.attend_in_one_call)  # as on a GPU
    network, facts = small_network(), Texts.pad(FACTS)
    with autocast(network.device, dtype):
        reduced = network(facts, network.snapshot_labels())
    assert_close(reduced.logits[0].float(), network(facts).logits[0], atol=0.5, rtol=0.1)

    monkeypatch.setattr("neurjudge.training.step.training_type", lambda *_: dtype)
    monkeypatch.setattr(torch.amp, "GradScaler", partial(torch.amp.GradScaler, init_scale=4.0))
    learner = Learner(network, Settings(), 10)
    before = network.term.weight.clone()
    assert learner.learn(Step([Batch(facts, one_hot_targets(5))], 5)).isfinite()
    assert network.term.weight.isfinite().all() and not torch.equal(network.term.weight, before)


@pytest.mark.parametrize(("has_bf16", "expected"), [(True, torch.bfloat16), (False, torch.float16)])
def test_a_gpu_gets_bf16_or_else_fp16(has_bf16, expected, monkeypatch):
    monkeypatch.setattr(
        torch.cuda, "is_bf16_supported", lambda including_emulation: has_bf16 or including_emulation
    )
    assert reduced_type(torch.device("cuda")) == expected
    assert reduced_type(torch.device("cuda"), "float32") is None and reduced_type(torch.device("cpu")) is None


def test_the_default_tau_gives_the_degree_asked_for():
    similarity = label_similarity(random_texts([20] * 80), torch.randn(60, 32) + 5)
    adjacency = join_similar(similarity, tau_for_degree(similarity, 5.5))
    assert adjacency.sum(1).float().mean() == 5.5
    assert torch.equal(adjacency, adjacency.T) and not adjacency.diagonal().any()
    assert similarity.min() < 0  # centred: the shared offset of 5 does not make them all alike


def test_tau_sets_each_graph():
    network = small_network("gru", tau=(-1.0, 1.0))
    assert network.charge.adjacency.sum() == 7 * 6 and not network.article.adjacency.any()
    features = torch.randn(6, 4)
    assert_close(GraphDecomposition(2)(features, network.article.adjacency), features)


def test_groups_keep_to_the_token_budget():
    lengths = np.random.default_rng(0).integers(1, 500, 300)
    groups = group_by_length(lengths, 1000)
    assert sorted(np.concatenate(groups)) == list(range(300))
    assert max(len(group) * lengths[group].max() for group in groups) <= 1000
    assert sum(len(group) * lengths[group].max() for group in groups) < 1.03 * lengths.sum()
    groups = group_by_length(lengths, 10**6, min_fraction=0.5)
    assert sorted(np.concatenate(groups)) == list(range(300)) and len(groups) <= 9
    assert all(2 * lengths[group].min() >= lengths[group].max() for group in groups)


def test_an_encoder_whose_weights_do_not_load_is_refused(tmp_path):
    small_transformer().save_pretrained(tmp_path)
    weights = tmp_path / "model.safetensors"
    save_file({f"module.{key}": value.clone() for key, value in load_file(weights).items()}, weights)
    with pytest.raises(NeurJudgeError, match="lacks"):
        bert.BertEncoder.pretrained(EncoderSettings(name=str(tmp_path)))
    weights.write_text("a pointer to the real file")
    with pytest.raises(NeurJudgeError, match="Cannot load the encoder"):
        bert.BertEncoder.pretrained(EncoderSettings(name=str(tmp_path)))


@pytest.mark.parametrize("has_bf16", [True, False])
def test_a_cpu_trains_in_bf16_only_where_it_has_the_instructions(monkeypatch, has_bf16):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: has_bf16)
    assert training_type(torch.device("cpu")) == (torch.bfloat16 if has_bf16 else None)
    assert training_type(torch.device("cpu"), "float32") is None
