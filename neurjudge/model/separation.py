"""Fact separation: the part of a fact that a label's text accounts for, and the rest (Eq. 5-8)."""

from dataclasses import dataclass

import torch
from torch import Tensor

from neurjudge.model.layout import Layout
from neurjudge.model.precision import at_least_float32

TINY = 1e-12  # guards the denominators of Eq. 7 and 13


@dataclass(frozen=True)
class Separation:
    """Eq. 7 says that each token's similar part is `scale * attended`."""

    states: Tensor  # [B, L, d]
    attended: Tensor  # [B, L, d]
    scale: Tensor  # [B, L]

    def mean_similar(self, layout: Layout) -> Tensor:
        """[B, d]. Pools with the scale as weight, so the similar parts are never written out."""
        return layout.compute_mean(self.attended, self.scale)

    def dissimilar(self) -> Tensor:
        """Eq. 8, [B, L, d]."""
        return torch.addcmul(self.states, -self.scale[..., None], self.attended)


def attend(states: Tensor, label_tokens: Tensor, label_keys: Tensor, label_mask: Tensor) -> Tensor:
    """Eq. 5-6: for each fact token, a blend of the label tokens most relevant to it.

    states [B, L, d]; label_tokens [B, K, d]; label_keys, the same after W_f; label_mask [B, K] -> [B, L, d]
    """
    padding = torch.where(label_mask, 0.0, -torch.inf).to(states.dtype)[:, None]
    relevance = torch.baddbmm(padding, states, label_keys.mT)  # D, [B, L, K]
    return relevance.softmax(-1) @ label_tokens


def reject(states: Tensor, attended: Tensor) -> Separation:
    """Vector rejection, token by token: split `states` along `attended` and perpendicular to it."""
    states, attended = at_least_float32(states), at_least_float32(attended)
    squared_length = torch.linalg.vector_norm(attended, dim=-1).square().clamp_min(TINY)
    return Separation(states, attended, (states * attended).sum(-1) / squared_length)
