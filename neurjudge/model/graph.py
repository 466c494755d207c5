"""The graphs of confusable labels (section 3.3.1) and what is computed on them (Eq. 12-13)."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from neurjudge.model.precision import at_least_float32, autocast
from neurjudge.model.separation import TINY
from neurjudge.model.texts import Ids


def label_similarity(descriptions: Sequence[Ids], word_vectors: Tensor) -> Tensor:
    """[n, n] cosines of the descriptions' mean word vectors, which are all alike until centred."""
    means = torch.stack([word_vectors.detach()[torch.tensor(ids).long()].mean(0) for ids in descriptions])
    unit = nn.functional.normalize(means - means.mean(0), dim=1)
    similarity = unit @ unit.T
    return (similarity + similarity.T) / 2  # symmetric to the last bit, so that every edge goes both ways


def tau_for_degree(similarity: Tensor, degree: float) -> float:
    """The threshold that gives this mean degree, or joins a third of the pairs among very few labels."""
    count = len(similarity)
    pairs = similarity[torch.ones_like(similarity, dtype=torch.bool).triu(1)].sort(descending=True).values
    edges = min(round(degree * count / 2), len(pairs) // 3)
    return float(pairs[edges - 1]) if edges else 1.0


def join_similar(similarity: Tensor, tau: float) -> Tensor:
    """[n, n] adjacency, with no loops."""
    return (similarity >= tau).fill_diagonal_(False)


def mean_degree(adjacency: Tensor) -> float:
    return float(adjacency.sum()) / len(adjacency)


class GraphDecomposition(nn.Module):
    """GDO, Eq. 12-13: take from each label what it shares with its neighbours."""

    def __init__(self, layers: int) -> None:
        super().__init__()
        self.layers = layers

    def forward(self, features: Tensor, adjacency: Tensor) -> Tensor:
        features = at_least_float32(features)  # [n, d]
        share = adjacency.to(features.dtype) / adjacency.sum(1, keepdim=True).clamp_min(1)  # 1 / |N_i|
        with autocast(features.device, None):
            for _ in range(self.layers):
                overlap = features @ features.T
                features = features - (share * overlap / overlap.diagonal().clamp_min(TINY)) @ features
        return features


class GraphConvolution(nn.Module):
    """Kipf and Welling's GCN, which the ablation NeurJudge-GCN puts in GDO's place."""

    def __init__(self, layers: int, width: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            nn.Linear(inner, outer, bias=False) for inner, outer in pairwise([width] * (layers + 1))
        )

    def forward(self, features: Tensor, adjacency: Tensor) -> Tensor:
        looped = adjacency.to(features.dtype).clone().fill_diagonal_(1)
        scale = looped.sum(1).rsqrt()
        smoothing = scale[:, None] * looped * scale
        for depth, layer in enumerate(self.layers):
            features = smoothing @ layer(features.relu() if depth else features)
        return features
