"""The embedding of an amount: its kind's token, plus a smooth encoding of its magnitude."""

import torch
from torch import Tensor, nn

from neurjudge.amount_tokens import BIN_COUNT, BINS_PER_DECADE, MIN_EXPONENT

_KNOT_COUNT, _FIRST_KNOT, _KNOT_SPACING = 40, -1.0, 0.25  # in log10; saved weights depend on these


class AmountEmbedding(nn.Module):
    def __init__(self, first_id: int, embedding_size: int) -> None:
        """`first_id` is the first amount id, and also the embedding table's row of the first kind."""
        super().__init__()
        self.first_id = first_id
        self.projection = nn.Linear(_KNOT_COUNT, embedding_size, bias=False)

    def get_table_rows(self, ids: Tensor) -> Tensor:
        return torch.where(ids < self.first_id, ids, self.first_id + (ids - self.first_id) // BIN_COUNT)

    def forward(self, ids: Tensor) -> Tensor:
        """Return what to add to the table's rows: [...] -> [..., size], zero for all but amounts."""
        dtype = self.projection.weight.dtype
        exponents = ((ids - self.first_id) % BIN_COUNT).to(dtype) / BINS_PER_DECADE + MIN_EXPONENT
        knots = torch.arange(_KNOT_COUNT, dtype=dtype, device=ids.device) * _KNOT_SPACING + _FIRST_KNOT
        features = torch.sigmoid(2 * (exponents[..., None] - knots)) - 0.5
        return self.projection(features * (ids >= self.first_id)[..., None])
