"""An exported encoder, run by ONNX Runtime on the CPU."""

import os
from importlib import import_module
from typing import Any

import numpy as np
import torch
from torch import Tensor

from neurjudge.errors import NeurJudgeError, first_line
from neurjudge.model.encoder import Encoder
from neurjudge.model.texts import Texts

INPUT = "ids"


def onnx_runtime() -> Any:
    """The one place that imports it: left alone, it reports to Microsoft and stores a device id."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    runtime = import_module("onnxruntime")
    runtime.disable_telemetry_events()  # Windows ignores the variable
    return runtime


class OnnxEncoder(Encoder):
    """Reads one text at a time. int8 scales come from the activations, so batch-mates would change them."""

    def __init__(self, graph: bytes, similarity_scale: float) -> None:
        super().__init__()
        runtime = onnx_runtime()
        options = runtime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        options.add_session_config_entry("session.force_spinning_stop", "1")  # the heads need the cores next
        options.log_severity_level = 4
        try:
            self._session = runtime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        except Exception as error:  # its errors share no other base
            raise ValueError(first_line(error)) from error
        self.graph, self.similarity_scale = graph, similarity_scale
        self.width = self._encode(np.zeros(4, np.int64)).shape[1]

    @property
    def word_vectors(self) -> Tensor:
        raise NeurJudgeError("An exported model cannot be trained. Use its original.")

    def describe(self) -> dict[str, Any]:
        return {"onnx": "int8", "similarity_scale": self.similarity_scale}

    def forward(self, texts: Texts) -> Tensor:
        states = np.zeros((*texts.ids.shape, self.width), np.float32)
        for row, (ids, length) in enumerate(zip(texts.ids.numpy(), texts.lengths, strict=True)):
            states[row, :length] = self._encode(ids[:length])
        return torch.from_numpy(states)

    def _encode(self, ids: Any) -> Any:
        return self._session.run(None, {INPUT: ids[None]})[0][0]
