"""The forward and backward pass that runs anywhere: eager, on batches of any shape."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from neurjudge.config.settings import LossSettings
from neurjudge.model.loss import summed_loss
from neurjudge.model.network import Labels, NeurJudge
from neurjudge.model.precision import autocast
from neurjudge.model.texts import Ids, Texts, group_by_length


@dataclass(frozen=True)
class Batch:
    facts: Texts
    targets: tuple[Tensor, ...]  # charge, article and term: [B, labels] each

    def map(self, change: Callable[[Tensor], Tensor]) -> Self:
        return type(self)(self.facts.map(change), tuple(map(change, self.targets)))


@dataclass(frozen=True)
class PlainPath:
    network: NeurJudge
    loss: LossSettings
    dtype: torch.dtype | None
    scaler: torch.amp.GradScaler
    batch_tokens: int
    min_length_fraction: float = 0.0  # of a batch's longest case

    def collate(self, sequences: Sequence[Ids], targets: Sequence[Tensor]) -> list[Batch]:
        """Split a rank's cases into batches of at most `batch_tokens` padded tokens, longest first."""
        return [
            Batch(Texts.pad([sequences[row] for row in rows]), tuple(target[rows] for target in targets))
            for rows in group_by_length(
                [len(sequence) for sequence in sequences], self.batch_tokens, self.min_length_fraction
            )
        ]

    def run_batch(self, batch: Batch, labels: Labels | None, scale: float) -> tuple[Tensor, Sequence[Tensor]]:
        """Add the gradient of `scale` times the summed loss. Return that loss, unscaled, and the logits."""
        device = self.network.device
        batch = batch.map(lambda tensor: tensor.to(device, non_blocking=True))
        with autocast(device, self.dtype):
            logits = self.network(batch.facts, labels).logits
        loss = summed_loss(logits, batch.targets, **vars(self.loss))
        self.scaler.scale(loss * scale).backward()
        return loss.detach(), [scores.detach() for scores in logits]
