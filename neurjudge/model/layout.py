"""How the tokens of B cases are arranged in R rows of width W, and the reductions over each case."""

from dataclasses import dataclass

import torch
from torch import Tensor

from neurjudge.model.precision import at_least_float32, autocast
from neurjudge.model.texts import mean_pool

_MASKED_SCORE = -1e30  # finite, so that a row without tokens gives no NaN


@dataclass(frozen=True)
class PaddedLayout:
    """One row for each case."""

    mask: Tensor  # [B, L]

    def expand_to_rows(self, values: Tensor) -> Tensor:
        """[B, ...] -> [R, ...]"""
        return values

    def compute_mean(self, states: Tensor, scale: Tensor | float = 1.0) -> Tensor:
        """Eq. 2, with each token multiplied by its `scale`. [R, W, d] -> [B, d]"""
        return mean_pool(states, self.mask, scale)

    def compute_softmax(self, scores: Tensor) -> Tensor:
        """Normalize [R, views, W] over each case's tokens."""
        return scores.masked_fill(~self.mask[:, None], -torch.inf).softmax(-1)

    def compute_weighted_sum(self, weights: Tensor, states: Tensor) -> Tensor:
        """[R, views, W], [R, W, d] -> [B, views, d]"""
        return weights @ states


@dataclass(frozen=True)
class TiledLayout:
    """Each case fills as many short rows as it needs, so a static shape need not pad to the longest case."""

    mask: Tensor  # [R, W]
    row_cases: Tensor  # [R], the case of each row
    case_count: int

    def expand_to_rows(self, values: Tensor) -> Tensor:
        return values[self.row_cases]

    def compute_mean(self, states: Tensor, scale: Tensor | float = 1.0) -> Tensor:
        states = at_least_float32(states)
        sums = self._sum_rows((states * (scale * self.mask)[..., None]).sum(1))
        return sums / self._sum_rows(self.mask.sum(1, keepdim=True)).clamp_min(1)

    def compute_softmax(self, scores: Tensor) -> Tensor:
        scores = at_least_float32(scores).masked_fill(~self.mask[:, None], _MASKED_SCORE)
        same_case = (self.row_cases[:, None] == self.row_cases)[..., None]  # [R, R, 1]
        normalizers = torch.where(same_case, scores.logsumexp(-1), _MASKED_SCORE).logsumexp(1)
        return (scores - normalizers[..., None]).exp() * self.mask[:, None]

    def compute_weighted_sum(self, weights: Tensor, states: Tensor) -> Tensor:
        sums = at_least_float32(weights @ states)
        return self._sum_rows(sums.flatten(1)).unflatten(1, sums.shape[1:])

    def _sum_rows(self, values: Tensor) -> Tensor:
        """[R, n] -> [B, n]. A matrix product, because a scatter-add is not deterministic."""
        cases = torch.arange(self.case_count, device=values.device)
        values = at_least_float32(values)
        with autocast(values.device, None):
            return (cases[:, None] == self.row_cases).to(values.dtype) @ values


Layout = PaddedLayout | TiledLayout
