"""The training objective."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from neurjudge.model.precision import at_least_float32


def summed_loss(
    logits: Sequence[Tensor], targets: Sequence[Tensor], weights: Sequence[float], smoothing: float = 0.0
) -> Tensor:
    """Eq. 11, summed over the cases so that the caller can divide by the count over all workers.

    A target row shares 1 among the case's gold labels. A row of zeros adds nothing.
    `smoothing` spreads that share of the charge's and the article's over all labels.
    """
    if smoothing:
        targets = [*(t.lerp(t.mean(1, keepdim=True), smoothing) for t in targets[:2]), *targets[2:]]
    losses = [
        weight * cross_entropy(at_least_float32(scores), target, reduction="sum")
        for scores, target, weight in zip(logits, targets, weights, strict=True)
    ]
    return torch.stack(losses).sum()
