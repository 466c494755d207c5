"""The forward and backward pass with one static shape: compiled once, and on a GPU a CUDA graph."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from neurjudge.config.settings import LossSettings
from neurjudge.model.bert import BertEncoder
from neurjudge.model.fused_layer import FusedLayers
from neurjudge.model.layout import TiledLayout
from neurjudge.model.loss import summed_loss
from neurjudge.model.network import Labels, NeurJudge
from neurjudge.model.precision import autocast
from neurjudge.model.stage import LabelStates
from neurjudge.model.static_batch import StaticBatch, StaticShape
from neurjudge.model.texts import Ids
from neurjudge.training.dealing import split_evenly

_WARM_UP_PASSES = 2  # before a capture, so that compiling and library start-up stay out of it


class StaticPath:
    def __init__(
        self, network: NeurJudge, loss: LossSettings, dtype: torch.dtype | None, shape: StaticShape
    ) -> None:
        assert isinstance(network.encoder, BertEncoder)
        self.network, self.encoder = network, network.encoder
        self.loss, self.dtype, self.shape = loss, dtype, shape
        self.uses_graph = network.device.type == "cuda"
        compile_static = partial(torch.compile, dynamic=False)
        self._layers, self._run_heads = FusedLayers(compile_static), compile_static(self._compute_loss)
        # On a CPU, a compiled embedding gradient would be summed in a different order in each run.
        embed = self.encoder.embed_packed
        self._embed = compile_static(embed) if self.uses_graph else embed
        self._scale = torch.zeros((), device=network.device)
        self._labels: Labels | None = None
        self._labels_source: Labels | None = None
        self._graph: torch.cuda.CUDAGraph | None = None

    def collate(self, sequences: Sequence[Ids], targets: Sequence[Tensor]) -> list[StaticBatch]:
        """Split a rank's cases into the fewest equal micro-batches that fit the shape."""
        lengths = np.array([len(sequence) for sequence in sequences], np.int64)
        for part_count in range(math.ceil(len(lengths) / self.shape.case_count), len(lengths) + 1):
            parts = split_evenly(lengths, part_count)
            if all(lengths[rows].sum() <= self.shape.token_count for rows in parts):
                break
        return [
            StaticBatch.pack([sequences[row] for row in rows], [task[rows] for task in targets], self.shape)
            for rows in parts
        ]

    def run_batch(
        self, batch: StaticBatch, labels: Labels | None, scale: float
    ) -> tuple[Tensor, Sequence[Tensor]]:
        """As `PlainPath.run_batch`, but the next call may overwrite the results.

        On a GPU the first call captures the graph, and leaves warm-up gradients that the caller must clear.
        """
        self._load_labels(labels)
        self._scale.fill_(scale)
        if not self.uses_graph:
            return self._run_pass(batch)
        if self._graph is None:
            self._graph = self._capture_graph(batch)
        for static, tensor in zip(self._inputs.tensors, batch.tensors, strict=True):
            static.copy_(tensor, non_blocking=True)
        self._graph.replay()
        return self._outputs

    def _load_labels(self, labels: Labels | None) -> None:
        if labels is None or labels is self._labels_source:
            return
        if self._labels is None:
            self._labels = Labels(*(LabelStates(task.tokens.clone(), task.mask) for task in labels))
        for static, task in zip(self._labels, labels, strict=True):
            static.tokens.copy_(task.tokens)
        self._labels_source = labels

    def _capture_graph(self, batch: StaticBatch) -> torch.cuda.CUDAGraph:
        self._inputs = batch.map(lambda tensor: tensor.to(self.network.device))
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        stream.wait_stream(torch.cuda.current_stream())
        generator = torch.cuda.default_generators[torch.cuda.current_device()]
        spare_state = generator.clone_state()
        with torch.cuda.stream(stream):
            for _ in range(_WARM_UP_PASSES):
                self._run_pass(self._inputs)
            try:
                # Thread-local, because NCCL's watchdog thread calls CUDA during the capture.
                with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                    self._outputs = self._run_pass(self._inputs)
            except Exception:
                # A failed capture can leave the generator in capture mode, and the plain path needs it.
                generator.graphsafe_set_state(spare_state)
                raise
        torch.cuda.current_stream().wait_stream(stream)
        return graph

    def _run_pass(self, batch: StaticBatch) -> tuple[Tensor, Sequence[Tensor]]:
        with autocast(self.network.device, self.dtype):
            states = self._embed(batch.ids, batch.positions, self.dtype)
            states = self.encoder.run_fused_layers(self._layers, states, batch)
            layout = TiledLayout(batch.tile_mask, batch.tile_cases, self.shape.case_count)
            loss, logits = self._run_heads(states, batch.tile_slots, layout, batch.targets, self._labels)
        loss.backward(self._scale)
        return loss.detach(), logits

    def _compute_loss(
        self,
        states: Tensor,
        tile_slots: Tensor,
        layout: TiledLayout,
        targets: Sequence[Tensor],
        labels: Labels | None,
    ) -> tuple[Tensor, Sequence[Tensor]]:
        # A scatter and not a gather, so that the backward pass needs no atomic adds.
        tiles = states.new_zeros(layout.mask.numel(), states.shape[1]).index_copy(0, tile_slots, states)
        logits = self.network.run_heads(tiles.unflatten(0, layout.mask.shape), layout, labels).logits
        loss = summed_loss(logits, targets, self.loss.weights, self.loss.smoothing)
        return loss, [scores.detach() for scores in logits]
