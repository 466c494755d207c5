"""The bidirectional GRU over word vectors (Eq. 1)."""

from collections.abc import Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from neurjudge.config.settings import EncoderSettings
from neurjudge.model.encoder import Encoder
from neurjudge.model.precision import autocast
from neurjudge.model.recurrence import Recurrence
from neurjudge.model.texts import Texts


class GruEncoder(Encoder):
    similarity_scale = 0.3

    def __init__(self, vectors: Tensor, size: int, dropout: float = 0.0, word_dropout: float = 0.0) -> None:
        super().__init__()
        self.width, self.word_dropout = 2 * size, word_dropout
        self.embedding = nn.Embedding.from_pretrained(vectors, freeze=False)
        self.dropout = nn.Dropout(dropout)
        self.rightward = nn.GRU(vectors.shape[1], size)
        self.leftward = nn.GRU(vectors.shape[1], size)

    @classmethod
    def empty(cls, description: dict[str, Any], settings: EncoderSettings) -> Self:
        vectors = torch.empty(description["words"], description["vector_size"])
        return cls(vectors, description["size"], settings.vector_dropout, settings.word_dropout)

    def describe(self) -> dict[str, Any]:
        words, vector_size = self.word_vectors.shape
        return {"words": words, "vector_size": vector_size, "size": self.width // 2}

    @property
    def word_vectors(self) -> Tensor:
        return self.embedding.weight

    def forward(self, texts: Texts) -> Tensor:
        # Each text is reversed within its own length, so that neither direction reads padding first.
        count, longest = texts.ids.shape
        places = torch.arange(longest, device=texts.ids.device)
        mirror = torch.where(texts.mask, texts.mask.sum(1, keepdim=True) - 1 - places, places)  # [B, L]
        mirror = (mirror.T * count + torch.arange(count, device=places.device)).flatten()  # among the L * B

        def reverse(steps: Tensor) -> Tensor:
            return steps.flatten(0, 1).index_select(0, mirror).view_as(steps)

        ids = texts.ids.T
        if self.training and self.word_dropout:
            ids = ids * (
                torch.rand(ids.shape, device=ids.device) >= self.word_dropout
            )  # 0 is the unknown word
        words = self.dropout(self.embedding(ids))  # [L, B, vector size]
        rightward, leftward = self._recur(words, reverse(words))
        return torch.cat([rightward.transpose(0, 1), reverse(leftward).transpose(0, 1)], dim=-1)

    def _recur(self, *words: Tensor) -> Sequence[Tensor]:
        """The states of each direction, [L, B, size], from the words in its own order."""
        directions: list[tuple[Any, Tensor]] = list(zip((self.rightward, self.leftward), words, strict=True))
        if words[0].device.type != "cpu":
            with autocast(
                words[0].device, None
            ):  # cuDNN would use fp16 even under bf16, with no loss scaling
                return [gru(steps)[0] for gru, steps in directions]
        inputs = torch.stack([linear(steps, gru.weight_ih_l0, gru.bias_ih_l0) for gru, steps in directions])
        weight = torch.stack([gru.weight_hh_l0 for gru, _ in directions])
        bias = torch.stack([gru.bias_hh_l0 for gru, _ in directions])
        return Recurrence.apply(inputs, weight, bias).unbind()
