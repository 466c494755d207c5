"""What a GPU runs, as far as a CPU can show it."""

import inspect
from itertools import pairwise

import pytest
import torch
from torch.nn.attention import varlen
from torch.nn.functional import scaled_dot_product_attention
from torch.testing import assert_close

from neurjudge.config.settings import LossSettings, TrainSettings
from neurjudge.model import attention, fused_layer, graph, layout, texts
from neurjudge.model.network import Labels
from neurjudge.model.stage import LabelStates
from neurjudge.model.static_batch import StaticShape
from neurjudge.model.texts import Texts
from neurjudge.training import static_path
from tests.support import one_hot_targets, random_texts, small_network

FACTS = Texts.pad(random_texts([9, 30, 4, 17]))


def test_packed_attention_gives_torch_the_texts_bounds(monkeypatch):
    signature = inspect.signature(varlen.varlen_attn)

    def as_documented(*arguments, **options):
        given = signature.bind(*arguments, **options).arguments
        assert given["cu_seq_q"].dtype == torch.int32 and given["max_q"] == given["max_k"] == 30
        parts = [given[name].transpose(0, 1) for name in ("query", "key", "value")]
        each = [
            scaled_dot_product_attention(*(part[:, start:end] for part in parts), scale=given["scale"])
            for start, end in pairwise(given["cu_seq_q"].tolist())
        ]
        return torch.cat(each, 1).transpose(0, 1)

    encoder = small_network().encoder
    expected = encoder(FACTS)
    monkeypatch.setattr(varlen, "varlen_attn", as_documented)
    monkeypatch.setattr(attention, "attend_text_by_text", attention.attend_unpadded)
    assert_close(encoder(FACTS), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("packed", [False, True])
def test_a_pass_never_reads_a_value_on_the_host(packed, monkeypatch):
    """Meta tensors have no values, so any read fails. Packed attention is torch's own operator here."""
    network, calls = small_network().to("meta"), []
    network.encoder.bfloat16().speed_up(TrainSettings(packed_attention=packed))
    network.encoder.register_forward_hook(lambda module, inputs, states: states.float())
    for module in (graph, texts):
        monkeypatch.setattr(module, "autocast", lambda *_: torch.autocast("cpu", enabled=False))
    monkeypatch.setattr(torch.backends.cuda, "is_flash_attention_available", lambda: True)
    real = varlen.varlen_attn
    monkeypatch.setattr(varlen, "varlen_attn", lambda *given, **more: calls.append(1) or real(*given, **more))
    logits = network(FACTS.to(torch.device("meta")), network.snapshot_labels()).logits
    sum(task.sum() for task in logits).backward()
    assert all(weight.grad is not None for weight in network.parameters()) and bool(calls) == packed


def test_the_static_pass_reads_no_value_on_the_host(monkeypatch):
    """A CUDA graph could not capture such a read. Attention is torch's own variable-length operator here."""
    network, shape = small_network().to("meta"), StaticShape(4, 128, 40)
    network.encoder.bfloat16()
    monkeypatch.setattr(torch, "compile", lambda function, **_: function)
    for module in (graph, texts, layout, fused_layer, static_path):
        monkeypatch.setattr(module, "autocast", lambda *_: torch.autocast("cpu", enabled=False))
    labels = Labels(*(LabelStates(task.tokens.float(), task.mask) for task in network.snapshot_labels()))
    run_heads = network.run_heads
    monkeypatch.setattr(network, "run_heads", lambda states, *rest: run_heads(states.float(), *rest))
    path = static_path.StaticPath(network, LossSettings(smoothing=0.1), torch.bfloat16, shape)
    (batch,) = path.collate(random_texts([30, 9, 4]), one_hot_targets(3))
    path.run_batch(batch.map(lambda tensor: tensor.to("meta")), labels, 1.0)
    assert all(weight.grad is not None for weight in network.parameters())


@pytest.mark.parametrize(
    ("dtype", "head_size", "dropout", "runs"),
    [
        (torch.bfloat16, 64, 0.0, True),
        (torch.float16, 64, 0.0, False),
        (torch.float32, 64, 0.0, False),
        (torch.bfloat16, 26, 0.0, False),  # as in a TinyBERT, of width 312
        (torch.bfloat16, 64, 0.1, False),
    ],
)
def test_flash_attention_runs_only_where_it_can(dtype, head_size, dropout, runs, monkeypatch):
    monkeypatch.setattr(torch.backends.cuda, "is_flash_attention_available", lambda: True)
    assert attention.flash_can_run(dtype, head_size, dropout) == runs


def test_a_gpu_keeps_cudnn_out_of_attention_while_the_encoder_runs():
    with attention.without_cudnn(torch.device("cuda")):
        assert not torch.backends.cuda.cudnn_sdp_enabled() and torch.backends.cuda.mem_efficient_sdp_enabled()
    assert torch.backends.cuda.cudnn_sdp_enabled()
