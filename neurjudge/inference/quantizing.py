"""A model with its encoder exported to ONNX in int8. The heads cost little, and stay as they are."""

import copy
import logging
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn

from neurjudge.errors import NeurJudgeError, first_line
from neurjudge.inference.model import Model
from neurjudge.inference.onnx_encoder import INPUT, OnnxEncoder, onnx_runtime
from neurjudge.model.gru import GruEncoder

_OPSET = 23  # the first with attention as one operator
_GRU = """
<ir_version: 10, opset_import: ["": 21]>
gru (int64[1, length] ids) => (float[1, length, width] states) <int64[3] shape = {1, 0, -1}> {
    steps = Transpose(ids)
    words = Gather(vectors, steps)
    both = GRU <direction = "bidirectional", linear_before_reset = 1, hidden_size = SIZE> (words, W, R, B)
    by_text = Transpose <perm = [2, 0, 1, 3]> (both)
    states = Reshape(by_text, shape)
}
"""


def quantized(model: Model) -> Model:
    encoder = model.network.encoder
    onnx_runtime()
    from onnxruntime.quantization import quantize_dynamic

    with _quiet(), tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "encoder.onnx"
        if isinstance(encoder, GruEncoder):  # the runtime has no int8 GRU, so only its word vectors shrink
            quantize_dynamic(_gru_graph(encoder), file, ["Gather"])
        else:
            # Seven bits of each weight, because eight overflow on CPUs without VNNI.
            quantize_dynamic(_bert_graph(model), file, ["MatMul"], per_channel=True, reduce_range=True)
        exported = OnnxEncoder(file.read_bytes(), encoder.similarity_scale)
    network = copy.deepcopy(model.network, {id(encoder): exported})
    return replace(model, network=network, provenance=dict(model.provenance), id="")


class _OneText(nn.Module):
    def __init__(self, encoder: Any) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, ids: Tensor) -> Tensor:
        return self.encoder.transformer(inputs_embeds=self.encoder.embed_tokens(ids)).last_hidden_state


def _bert_graph(model: Model) -> Any:
    encoder: Any = copy.deepcopy(model.network.encoder)
    if encoder.packs:
        encoder.transformer.set_attn_implementation("sdpa")
    length = torch.export.Dim("length", min=2, max=encoder.longest_text)
    try:
        program: Any = torch.onnx.export(
            _OneText(encoder).eval(),
            (torch.full((1, 8), 5),),
            input_names=[INPUT],
            dynamic_shapes=({1: length},),
            opset_version=_OPSET,
            verbose=False,
        )
    except torch.onnx.OnnxExporterError as error:
        raise NeurJudgeError(
            f"torch cannot export {model.settings.encoder.name}: {first_line(error.__cause__ or error)}."
        ) from error
    graph = program.model_proto
    del graph.graph.value_info[:]  # the quantizer infers shapes itself, and trips over these
    for node in graph.graph.node:
        del node.metadata_props[:]  # stack traces, with this machine's paths
    return graph


def _gru_graph(encoder: GruEncoder) -> Any:
    """Written out, because torch's exporter fixes a GRU's length."""

    def stacked(name: str) -> Tensor:
        gates = [getattr(gru, name).chunk(3) for gru in (encoder.rightward, encoder.leftward)]
        return torch.stack([torch.cat([update, reset, new]) for reset, update, new in gates])  # ONNX's order

    tensors = {
        "vectors": encoder.word_vectors,
        "W": stacked("weight_ih_l0"),
        "R": stacked("weight_hh_l0"),
        "B": torch.cat([stacked("bias_ih_l0"), stacked("bias_hh_l0")], dim=1),
    }
    graph = onnx.parser.parse_model(_GRU.replace("SIZE", str(encoder.width // 2)))
    graph.graph.initializer.extend(numpy_helper.from_array(t.detach().numpy(), n) for n, t in tensors.items())
    return graph


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter and the quantizer both chatter about things that a user cannot act on."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)
