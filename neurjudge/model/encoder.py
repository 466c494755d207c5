"""What the rest of the network needs from a document encoder (section 3.2.1)."""

from abc import ABC, abstractmethod
from typing import Any

from torch import Tensor, nn

from neurjudge.config.settings import TrainSettings
from neurjudge.model.texts import Ids, Texts


class Encoder(nn.Module, ABC):
    width: int  # d_s
    # The bilinear matrices W start as this multiple of the identity, and learn at that scale. It suits the
    # size of the states: a token begins by attending, softly, to the label tokens that resemble it.
    similarity_scale: float
    packs = False  # whether a batch runs as one unpadded row

    @property
    @abstractmethod
    def word_vectors(self) -> Tensor:
        """[vocabulary, size]: the input embeddings, from which the label graphs are built."""

    def get_embedding_rows(self, ids: Ids) -> Ids:
        """Return each token's row in `word_vectors`."""
        return ids

    def compile_for_inference(self) -> None:
        """Compile the GPU's prediction path, where this encoder can."""

    def speed_up(self, settings: TrainSettings) -> None:
        """Choose among the fast paths, where this encoder has any."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """The shape of this encoder as JSON, enough to build it again with no download."""

    @abstractmethod
    def forward(self, texts: Texts) -> Tensor:
        """[B, L, d]. The values at padded places are finite and mean nothing."""
