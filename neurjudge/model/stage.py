"""One link of the chain, for charges or for articles: attend with the labels, classify, separate."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from neurjudge.config.settings import ModelSettings
from neurjudge.model.graph import GraphConvolution, GraphDecomposition
from neurjudge.model.layout import Layout
from neurjudge.model.separation import Separation, attend, reject
from neurjudge.model.texts import mean_pool


@dataclass(frozen=True)
class LabelStates:
    """The n encoded descriptions of one task, the longest with K tokens."""

    tokens: Tensor  # H^c or H^a, [n, K, d]
    mask: Tensor  # [n, K]
    # Set by `Stage.project` once the weights have stopped changing.
    token_keys: Tensor | None = None
    attention_keys: Tensor | None = None


class Stage(nn.Module):
    """Each W is applied to the labels, not to the facts: the same product for far less work."""

    adjacency: Tensor

    def __init__(
        self, labels: int, width: int, scale: float, settings: ModelSettings, separates: bool
    ) -> None:
        super().__init__()

        def bilinear() -> nn.Parameter:
            return nn.Parameter(torch.eye(width))

        self.scale = scale
        variant = settings.variant
        self.graph: nn.Module | None = None
        if variant == "neurjudge+":
            self.graph = GraphDecomposition(settings.graph_layers)
        elif variant == "gcn":
            self.graph = GraphConvolution(settings.graph_layers, width)
        self.w_f = bilinear() if separates else None
        self.w_alpha = bilinear() if self.graph or variant == "att" else None
        self.w_beta = bilinear() if self.graph else None
        views = (self.w_alpha is not None) + (self.w_beta is not None)
        self.dropout = nn.Dropout(settings.dropout)
        self.classifier = nn.Linear((views + 1) * width, labels)
        self.register_buffer("adjacency", torch.zeros(labels, labels, dtype=torch.bool))

    def project(self, labels: LabelStates) -> LabelStates:
        """Do the label side's work once, for inference."""
        return replace(
            labels,
            token_keys=None if self.w_f is None else self._keys(labels.tokens, self.w_f),
            attention_keys=None if self.w_alpha is None else self._attention_keys(labels),
        )

    def classify(
        self, pooled: Tensor, states: Tensor, layout: Layout, labels: LabelStates | None
    ) -> tuple[Tensor, Tensor | None]:
        """Eq. 3 or 9, with the concatenation of section 3.3.4: logits [B, n] and attention [B, views, L]."""
        if self.w_alpha is None or labels is None:
            return self.classifier(self.dropout(pooled)), None
        keys = self._attention_keys(labels) if labels.attention_keys is None else labels.attention_keys
        scores = (states @ keys.flatten(0, 1).T).unflatten(-1, keys.shape[:2])  # [B, L, views, n]
        attention = layout.compute_softmax(scores.max(-1).values.mT)  # alpha and beta, Eq. 15-16
        label_aware = layout.compute_weighted_sum(attention, states).flatten(1)  # h^dc or h^da, Eq. 14
        return self.classifier(self.dropout(torch.cat([label_aware, pooled], dim=1))), attention

    def separate(self, states: Tensor, chosen: Tensor, labels: LabelStates) -> Separation:
        """Eq. 5-8, against the description of each row's chosen label."""
        assert self.w_f is not None
        tokens = labels.tokens.index_select(0, chosen)
        keys = self._keys(tokens, self.w_f) if labels.token_keys is None else labels.token_keys[chosen]
        return reject(states, attend(states, tokens, keys, labels.mask[chosen]))

    def _keys(self, labels: Tensor, weight: Tensor) -> Tensor:
        """The paper's W is `scale * weight`. Adam's steps on an unscaled W would saturate the softmax."""
        return labels @ (self.scale * weight).T

    def _attention_keys(self, labels: LabelStates) -> Tensor:
        """[views, n, d]: G W_alpha^T and, with a graph, V W_beta^T."""
        assert self.w_alpha is not None
        original = mean_pool(labels.tokens, labels.mask)
        keys = [self._keys(original, self.w_alpha)]
        if self.graph is not None and self.w_beta is not None:
            keys.append(self._keys(self.graph(original, self.adjacency), self.w_beta))
        return torch.stack(keys)
